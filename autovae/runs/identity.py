"""A run's id: a hash of the canonical form of its design, its data and the results revision.

The form is defined here and not by the settings classes, so that changing those changes no id.
"""

from typing import Any

from pydantic_core import to_json

from autovae.config.design import Design
from autovae.runtime.files import compute_fingerprint
from autovae.runtime.version import RESULTS_REVISION

# Version 1 of the form is JSON with the keys in this order, followed by any others in the order of
# their YAML file. A key is omitted if it is unset.
_KEY_ORDER = {
    "": "dataset likelihood pairs latent divergence model train seed df mask "
    "plugin_code flow mixture posterior prior",
    "dataset": "name size channels key binarise modality value_range",
    "likelihood": "name logit_bound scale_floor scale_cap "
    "concentration_floor concentration_cap margin",
    "latent": "scale_floor initial_scale scale_cap loc_cap compress_tails",
    "divergence": "name alpha samples beta gradient_samples dreg temperature kind group_size",
    "model": "name encoder decoder activation hidden",
    "train": "epochs batch_size lr clip_norm precision validation patience "
    "warmup schedule adam_eps",
    "df": "prior floor initial cap",
    "mask": "name rate seed encoder_sees_mask correct_residuals extra_rate",
    "flow": "steps hidden context",
}
_UNSET_VALUES = {("divergence", "beta"): 1}  # None for the other keys above


def compute_run_id(design: Design, data_fingerprint: str) -> str:
    canonical_form = to_json(_canonicalize("", design.model_dump()), inf_nan_mode="strings")
    return compute_fingerprint(canonical_form, data_fingerprint, str(RESULTS_REVISION))


def _canonicalize(section: str, values: dict[str, Any]) -> dict[str, Any]:
    keys = _KEY_ORDER.get(section, "").split()
    ordered = {key: values[key] for key in keys if values[key] != _UNSET_VALUES.get((section, key))}
    if not section:
        ordered |= {k: _canonicalize(k, v) for k, v in ordered.items() if isinstance(v, dict)}
    return ordered | {key: value for key, value in values.items() if key not in keys}
