"""Safetensors files of tensors and JSON metadata. Loading one executes no code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from autovae.runtime.errors import DamagedFileError
from autovae.runtime.files import replace_atomically
from autovae.runtime.version import FORMAT_VERSION, require_known_format


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    # Safetensors rejects tensors that share memory, as tied weights do.
    copies = {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}
    header = {"format": FORMAT_VERSION, "crc32": _compute_checksum(copies), "notes": metadata}
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(save(copies, {"autovae": json.dumps(header)}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["autovae"])
            require_known_format(header["format"], path)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, FileNotFoundError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise DamagedFileError(f"{path} is damaged or missing.") from error
    if header.get("crc32") != _compute_checksum(tensors):
        raise DamagedFileError(f"{path} is damaged: its checksum is wrong.")
    return tensors, header["notes"]


def is_damaged(path: Path) -> bool:
    try:
        load_tensors(path)
    except DamagedFileError:
        return True
    return False


def _compute_checksum(tensors: Mapping[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return checksum
