"""The record of one run, and the row of `results.csv` that is derived from it."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from autovae.config.design import Design
from autovae.config.section import Section
from autovae.evaluation.score_types import ImageScores, LogLikelihood, Scores
from autovae.runtime.errors import DamagedFileError, UserError
from autovae.runtime.version import FORMAT_VERSION, RESULTS_REVISION, require_known_format

Row = dict[str, Any]

# The directories of an absolute path in a message. A name may have spaces, but no `: ` or `. `.
_DIRECTORY_PREFIX = re.compile(
    r"""(?<![^\s'"(=])(?:[A-Za-z]:)?[/\\](?=\S)(?:(?:(?![:.] )[^/\\'"\n])*[/\\])*"""
)


class TrainingSummary(Section):
    """How the weights were trained."""

    epochs_trained: int
    kept_epoch: int
    train_seconds: float
    device: str
    precision: str
    compiled: bool
    version: str
    bound_alpha: float | None = None  # the order of `vr_bound`; format 1 lacks it


def find_by_protocol[Measured: ImageScores | LogLikelihood](
    results: Sequence[Measured], protocol: Section
) -> Measured | None:
    return next((result for result in results if result.protocol == protocol), None)


def append_or_replace[Measured: ImageScores | LogLikelihood](
    results: Sequence[Measured], value: Measured
) -> tuple[Measured, ...]:
    return *(result for result in results if result.protocol != value.protocol), value


class Record(Section):
    format: int = FORMAT_VERSION
    run_id: str
    status: Literal["ok", "diverged", "failed"]
    error: str | None = None
    revision: int = RESULTS_REVISION
    design: Design
    data_fingerprint: str
    data_dir: Path
    training: TrainingSummary | None = None
    scores: Scores | None = None
    # The row shows the last of each, which is the one last requested.
    image_scores: tuple[ImageScores, ...] = ()
    log_likelihoods: tuple[LogLikelihood, ...] = ()

    @property
    def latest_scores(self) -> list[ImageScores | LogLikelihood]:
        return [*self.image_scores[-1:], *self.log_likelihoods[-1:]]

    def row(self) -> Row:
        row: Row = dict.fromkeys(LEADING_COLUMNS)
        row |= {"run_id": self.run_id, "status": self.status, "error": self.error}
        row |= get_design_columns(self.design) | {
            "data_fingerprint": self.data_fingerprint,
            "revision": self.revision,
        }
        if self.design.dataset.name == "custom":
            row["data_path"] = os.path.normpath(self.data_dir)
        for section in (self.scores, self.training, *self.latest_scores):
            row |= section.model_dump(exclude_none=True) if section else {}
            row |= row.pop("protocol", {})
        return remove_directories(row)

    def dump_json(self) -> str:
        # `json` can write a path that is not UTF-8, which pydantic refuses.
        texts = {"error": self.error, "data_dir": str(self.data_dir)}
        content = json.loads(self.model_dump_json(exclude=set(texts))) | texts
        content["format"] = FORMAT_VERSION  # also for a record that was read in an older one
        return json.dumps({key: content[key] for key in Record.model_fields}, indent=1) + "\n"


def get_bound_alpha(row: Row) -> Any:
    """The order of the row's `vr_bound`. In format 1, `alpha` is that unless there is a `kind`."""
    return row.get("bound_alpha", 1 if "divergence.kind" in row else row.get("alpha"))


def remove_directories(row: Row) -> Row:
    """Rows are passed on to other people, so they name a file without saying where it is."""
    changes = {}
    if data_path := row.get("data_path"):
        changes["data_path"] = PureWindowsPath(data_path).name  # it splits at either separator
    if error := row.get("error"):
        changes["error"] = _DIRECTORY_PREFIX.sub("", error)
    return row | changes


LEADING_COLUMNS = [
    *("run_id", "status", "dataset", "likelihood", "posterior", "prior", "pairs"),
    *("divergence", "alpha", "samples", "seed", "elbo", "nll", "kl", "vr_bound"),
    *("fid", "kid", "feature_network", "fid_samples", "ssim"),
    *("train_seconds", "device", "version", "error"),
]
_SHORT_NAMES = {"divergence.alpha": "alpha", "divergence.samples": "samples"}


def get_design_columns(design: Design) -> Row:
    """Every setting, under the name that sets it on the command line."""
    columns: Row = {"mask": "none"}
    for section, content in design.model_dump(exclude_none=True).items():
        for key, value in content.items() if isinstance(content, dict) else [("name", content)]:
            name = section if key == "name" else f"{section}.{key}"
            is_nested = isinstance(value, tuple | list | dict)
            cell = json.dumps(value, separators=(",", ":")) if is_nested else value
            columns[_SHORT_NAMES.get(name, name)] = cell
    posteriors, priors, nodes = zip(*design.groups, strict=True)
    for side, names in (("posterior", posteriors), ("prior", priors)):
        columns[side] = names[0] if len(set(names)) == 1 else "mixed"
    columns |= {"posterior": "iaf"} if design.flow else {}
    columns |= {"prior": prior.name} if (prior := design.learned_prior) else {}
    return columns | {"model.latent": sum(nodes)}


def read_stored[Stored: Section](kind: type[Stored], path: Path, remedy: str) -> Stored:
    """A JSON file with a format version. `remedy` says what to do if it is damaged."""
    try:
        content = json.loads(path.read_bytes())
        require_known_format(content["format"], path)
        return kind.model_validate(content)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFileError(f"{path} is damaged. {remedy}") from error
