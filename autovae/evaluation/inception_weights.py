"""Lookup and download of the Inception weights."""

from pathlib import Path

import torch
from huggingface_hub import constants, hf_hub_url, is_offline_mode, try_to_load_from_cache
from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3

from autovae.runtime.download import download_file, verify_checksums
from autovae.runtime.errors import UserError
from autovae.runtime.files import get_cache_directory

HUB_FILE = ("timm/inception_v3.tv_in1k", "model.safetensors")
HUB_REVISION = "393d84cc85c467d8fbc0dc81a65c04e87a32572c"
HUB_SHA256 = "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb"
FIDELITY_SHA256 = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"


class WeightsUnavailableError(UserError):
    """The weights are not on this machine and could not be fetched."""


def find_weights(network: str, user_path: Path | None) -> Path:
    if user_path is None:
        return _fetch_hub_weights() if network == "inception_tv" else _fetch_fidelity_weights()
    if not user_path.is_file():
        raise UserError(f"metrics.weights={user_path}: there is no such file.")
    return user_path


def _fetch_hub_weights() -> Path:
    if isinstance(cached := try_to_load_from_cache(*HUB_FILE, revision=HUB_REVISION), str):
        path = Path(cached)
    else:
        path = get_cache_directory() / "weights" / f"inception_tv-{HUB_REVISION[:8]}.safetensors"
    # Not `hf_hub_download`, whose retries take minutes if the server accepts and never answers.
    url = hf_hub_url(*HUB_FILE, revision=HUB_REVISION)
    try:
        if is_offline_mode() and not path.exists():
            raise UserError("HF_HUB_OFFLINE is set.")
        download_file([url], path, constants.HF_HUB_DOWNLOAD_TIMEOUT, sha256=HUB_SHA256)
    except UserError as error:
        raise WeightsUnavailableError(
            f"Could not fetch {'/'.join(HUB_FILE)} from Hugging Face. {error} "
            "You can name a copy with metrics.weights=<file>."
        ) from error
    verify_checksums(path, sha256=HUB_SHA256)
    return path


def _fetch_fidelity_weights() -> Path:
    path = Path(torch.hub.get_dir(), "checkpoints", URL_INCEPTION_V3.rpartition("/")[2])
    try:
        download_file([URL_INCEPTION_V3], path, sha256=FIDELITY_SHA256)
    except UserError as error:
        raise WeightsUnavailableError(
            f"The standard FID needs torch-fidelity's Inception weights. {error} Or name a copy "
            "with metrics.weights=<file>, or use metrics=quick."
        ) from error
    verify_checksums(path, sha256=FIDELITY_SHA256)  # torch-fidelity caches it here unverified
    return path
