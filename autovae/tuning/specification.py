"""What a search varies and measures, validated so that its trials are comparable."""

import math
from contextlib import suppress
from dataclasses import dataclass

from autovae.config.composition import convert_settings
from autovae.config.composition.composer import Request
from autovae.config.composition.conversion import OPTIONAL_SECTIONS
from autovae.config.composition.expansion import expand_grid, list_extreme_values, list_probes
from autovae.config.composition.overrides import get_key, is_axis
from autovae.config.pairs import parse_pairs
from autovae.config.settings import RunSettings, SearchSettings, SelectionMetric
from autovae.distributions.pairs import Pair
from autovae.evaluation.scores import has_ssim
from autovae.inference.serialization import compute_plugin_fingerprint, create_model
from autovae.model.components import create_objective
from autovae.runs.job import Job
from autovae.runs.resources import get_shared_resources
from autovae.runtime.errors import InfiniteKLError, UserError
from autovae.runtime.files import compute_fingerprint
from autovae.runtime.plugins import compute_code_fingerprint
from autovae.tuning.axes import list_spellings, normalize_axes
from autovae.tuning.planning import Planner
from autovae.tuning.spaces import ArchitectureSpace, PairSpace, Space, WideSpace

TRIAL_EPOCH_FRACTION = 0.2
# Several values of one of these keys start one search each. For any other key they are an axis.
SEPARATE_SEARCH_KEYS = ("dataset", "dataset.path", "dataset.key", "row", "preset", "mask")
SIDES = ("posterior", "prior")
SEARCHABLE_SECTIONS = (
    *SIDES,
    *OPTIONAL_SECTIONS,
    "likelihood",
    "divergence",
    "model",
    "latent",
    "train",
)
UNSEARCHABLE_KEYS = ("train.epochs", "train.validation")
FAMILY_KEYS = tuple(f"{side}{field}" for side in SIDES for field in ("", ".name", ".base"))
PAIR_KEYS = ("pair", "pairs", *FAMILY_KEYS, "model.latent")


@dataclass(frozen=True)
class SearchSpecification:
    fixed: tuple[str, ...]  # overrides that every design shares
    axes: list[str]
    base: RunSettings
    search: SearchSettings
    space: Space
    metric: SelectionMetric
    trial_epochs: int
    # Hashes of all that makes trials comparable. The first identifies a new study; a study in
    # format 1 may have one of the others, which hash the axes as the user spelled them.
    fingerprints: tuple[str, ...]
    baseline: tuple[str, ...]  # the overrides of the design that the winner is compared with
    seeds: tuple[int, ...]  # of the winner's and the baseline's final runs
    final_overrides: tuple[str, ...]  # that give those runs all the training data
    probes: list[Request]  # the baseline, and the extremes of what a trial can be


def create_specifications(planner: Planner, overrides: list[str]) -> list[SearchSpecification]:
    """Return each search that `overrides` request, or raise `UserError` if one is invalid."""
    all_axes = list(filter(is_axis, overrides))
    seed_axes = [axis for axis in all_axes if get_key(axis) == "seed"]
    axes = [axis for axis in all_axes if get_key(axis) not in (*SEPARATE_SEARCH_KEYS, "seed")]
    grid = expand_grid([line for line in overrides if line not in (*axes, *seed_axes)])
    return [_create_specification(planner, fixed, axes, seed_axes) for fixed in grid]


def _create_specification(
    planner: Planner, fixed: tuple[str, ...], axes: list[str], seed_axes: list[str]
) -> SearchSpecification:
    keys = [get_key(axis) for axis in axes]
    required_values, base = _plan_base(planner, fixed, axes)
    with planner.composer.resolve_job([*fixed, *required_values]) as config:
        if "search" not in config:
            raise UserError("hydra/sweeper=search needs search settings. Use sweep=auto.")
        search = convert_settings(SearchSettings, config.search)
    _validate_axes(keys, search)
    _validate_fixed_overrides(fixed, base, search, keys)
    space, metric = _create_space(search, base), _choose_metric(search, base, keys)
    uses_network = search.objective in ("fid", "kid")
    if uses_network and planner.is_remote and base.metrics.precision == "auto":
        fixed += ("metrics.precision=float32",)  # each node would otherwise choose its own

    baseline = (*required_values, *space.baseline)
    extremes = list_probes([*fixed, *axes], space.list_extreme_designs())
    probes = planner.plan_jobs([(*fixed, *baseline), *extremes])
    job = Job(probes[0].settings, get_shared_resources())
    job.prepare()  # what the final runs need must be available before the first trial
    _validate_prior_class(job, probes)
    protocol, train = _get_metric_protocol(job, search), job.settings.design.train
    if train.validation and not train.patience and "train.validation" in map(get_key, fixed):
        raise UserError(
            "train.validation has no effect in a search without train.patience: trials hold "
            "out search.validation, and the winner trains on all the data."
        )
    trial_epochs = search.trial_epochs or math.ceil(TRIAL_EPOCH_FRACTION * train.epochs)
    measurement = metric.model_dump_json(), str(protocol), search.validation, trial_epochs
    code = compute_code_fingerprint(name for pair in search.pairs for name in pair.split("/"))

    def hash_search(axis_texts: list[str], *contents: str) -> str:
        searched = search.space, search.pairs, axis_texts, *filter(None, [code]), *contents
        return compute_fingerprint(job.run_id, repr(searched), repr(measurement))

    contents = _describe_options(planner, (*fixed, *baseline), axes, probes)
    fingerprint = hash_search(normalize_axes(axes), *contents)
    fingerprints = (fingerprint, *map(hash_search, list_spellings(axes)))

    seed_axes = seed_axes or [f"seed=range({base.design.seed},{base.design.seed + search.seeds})"]
    requests = planner.plan_jobs([(*fixed, *baseline, *seed) for seed in expand_grid(seed_axes)])
    # A repeated seed is the same run, and counting it again would narrow the interval.
    seeds = tuple(dict.fromkeys(request.settings.design.seed for request in requests))
    # A run with early stopping has to keep its validation split. `train` has `auto` resolved.
    final_overrides = () if train.patience or not train.validation else ("train.validation=0",)
    return SearchSpecification(
        fixed,
        axes,
        base,
        search,
        space,
        metric,
        trial_epochs,
        fingerprints,
        baseline,
        seeds,
        final_overrides,
        probes,
    )


def _get_metric_protocol(job: Job, search: SearchSettings) -> object:
    """Return how FID or KID is measured, or None. Raise `UserError` if `job` cannot be measured."""
    if search.objective != "bound" and not has_ssim(job.data):
        raise UserError(f"search.objective={search.objective} needs images without missing values.")
    if search.objective not in ("fid", "kid"):
        return None
    if not (scorer := job.resources.get_scorer(job.settings.metrics, job.data, required=True)):
        raise UserError(f"search.objective={search.objective} needs metrics=quick or paper.")
    return scorer.protocol


def _validate_prior_class(job: Job, probes: list[Request]) -> None:
    """Raise `UserError` if the fixed `Prior` class has an infinite KL with a searched pair."""
    design = job.settings.design
    if not design.has_prior_class:
        return
    for pairs in dict.fromkeys(probe.settings.design.pairs for probe in probes):
        try:
            create_model(design.model_copy(update={"pairs": pairs}), job.data.schema)
        except InfiniteKLError as error:
            raise UserError(f"{error} Give search.pairs without such posteriors.") from error


def _plan_base(
    planner: Planner, fixed: tuple[str, ...], axes: list[str]
) -> tuple[tuple[str, ...], RunSettings]:
    """Return the axis values that `fixed` needs to be a design, and that design's settings.

    Usually it needs none. But `divergence=renyi,gvi divergence.alpha=0.3` has no meaning with the
    default divergence, so its baseline takes the first option.
    """
    first_values = tuple(list_extreme_values(axis)[0] for axis in axes)
    first_options = tuple(o for o in first_values if planner.composer.is_group_override(o, fixed))
    for values in ((), first_options):
        with suppress(UserError):
            return values, planner.plan_jobs([(*fixed, *values)])[0].settings
    return first_values, planner.plan_jobs([(*fixed, *first_values)])[0].settings


def _describe_options(
    planner: Planner, baseline: tuple[str, ...], axes: list[str], probes: list[Request]
) -> list[str]:
    """Return the content of the files that trials select by name and the baseline does not."""
    choices = [
        choice
        for axis in axes
        for choice in list_extreme_values(axis)
        if planner.composer.is_group_override(choice, baseline)
        or get_key(choice).endswith((".name", ".base"))
    ]
    designs = [
        request.settings.design for request in planner.plan_jobs([(*baseline, c) for c in choices])
    ]
    contents = {
        f"{d.model_dump_json(exclude_defaults=True)}{compute_plugin_fingerprint(d)}"
        for d in designs
    }
    # The baseline has no plugin family, so its id lacks their options.
    swept_keys = {get_key(axis) for axis in axes}
    for probe in probes:
        for side in SIDES:
            if family := getattr(probe.settings.design, side):
                options = family.options.items()
                contents |= {
                    f"{side}.{k}={v}" for k, v in options if f"{side}.{k}" not in swept_keys
                }
    return sorted(contents)


def _validate_axes(keys: list[str], search: SearchSettings) -> None:
    for key in keys:
        section = key.partition(".")[0]
        is_in_space = search.space != "architecture" and key in PAIR_KEYS
        is_in_space |= search.space == "wide" and key in WideSpace.KEYS
        is_searchable = section in SEARCHABLE_SECTIONS or key in PAIR_KEYS
        if is_in_space or key in UNSEARCHABLE_KEYS or not is_searchable:
            raise UserError(f"This search cannot vary {key}. Give it one value.")
        if section == "likelihood" and search.objective == "bound":
            raise UserError(
                "Bounds under different likelihoods, or different limits, do not compare. "
                "Search over them with search.objective=fid, kid or ssim."
            )


def _validate_fixed_overrides(
    fixed: tuple[str, ...], base: RunSettings, search: SearchSettings, axis_keys: list[str]
) -> None:
    fixed_keys = {get_key(override) for override in fixed}
    # prior=<plugin> is how a family in search.pairs gets its options.
    fixed_keys -= {side for side in SIDES if getattr(base.design, side)}
    fixed_keys -= {key.partition(".")[0] for key in axis_keys} & {*SIDES}
    if search.space == "architecture" and "search.pairs" in fixed_keys:
        raise UserError("search.pairs has no effect: this search varies the architecture.")
    if search.objective != "bound" and (keys := fixed_keys & {"search.alpha", "search.samples"}):
        raise UserError(f"{min(keys)} has no effect with search.objective={search.objective}.")
    if search.space != "architecture" and (keys := fixed_keys & set(PAIR_KEYS) - {"model.latent"}):
        raise UserError(
            f"This search chooses the pairs, so drop {min(keys)}=. To limit its choice, write "
            "search.pairs=[normal/normal,logistic/normal]."
        )
    if search.space == "wide" and (keys := fixed_keys & set(WideSpace.KEYS)):
        raise UserError(f"This search chooses {min(keys)}, so drop it, or use sweep=auto.")
    if search.space == "wide" and base.design.has_prior_class:
        raise UserError("This search chooses the prior, so drop prior=, or use sweep=auto.")
    if base.force:
        raise UserError(
            "A search continues its study. To start a new one, set hydra.sweeper.study_name."
        )
    if base.design.mask and search.objective != "bound":
        raise UserError(
            f"search.objective={search.objective} would choose by hidden pixels. "
            "With a mask, use search.objective=bound."
        )


def _create_space(search: SearchSettings, base: RunSettings) -> Space:
    if search.space == "architecture":
        return ArchitectureSpace()
    for pair in search.pairs:
        for group in parse_pairs(f"{pair}:1"):
            Pair.from_names(group.posterior, group.prior, base.design.posterior, base.design.prior)
    node_count = sum(group.nodes for group in base.design.groups)
    if search.space == "wide":
        objective = create_objective(base.design.divergence)
        return WideSpace(search.pairs, node_count, objective.supports_dreg)
    return PairSpace(search.pairs, node_count)


def _choose_metric(search: SearchSettings, base: RunSettings, keys: list[str]) -> SelectionMetric:
    """By default the training bound; if that varies or is no lower bound, IWAE's at K = 50."""
    objective = create_objective(base.design.divergence)
    alpha, samples = objective.bound_alpha, objective.samples
    if alpha < 0 or any(key.startswith("divergence") for key in keys):
        alpha, samples = 0, 50
    alpha = alpha if search.alpha is None else search.alpha
    return SelectionMetric(
        objective=search.objective, alpha=alpha, samples=search.samples or samples
    )
