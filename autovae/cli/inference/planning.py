"""Listing and validating all that a subcommand will write, before it computes anything."""

import math
from collections.abc import Iterator
from pathlib import Path

from autovae.cli.inference.writers import (
    OutputKind,
    get_file_name,
    get_lossless_name,
    get_output_kind,
)
from autovae.config.settings import InferenceSettings
from autovae.data.image_decoding import read_upright_size
from autovae.inference.inputs import ArrayInput, ImageInput, Names
from autovae.inference.latents import LatentInput
from autovae.model.vae import VAE
from autovae.runs.directory import RunDirectory
from autovae.runs.output_paths import (
    OutputFile,
    read_training_paths,
    validate_disk_space,
    validate_output_paths,
)
from autovae.runtime.errors import UserError

DISK_BLOCK_BYTES = 4096  # the least space that a file takes
CSV_EXPANSION = 2.5  # characters for each byte of a binary value
IMAGE_BYTES_PER_VALUE = 0.5  # after typical lossless compression

Source = ArrayInput | ImageInput | LatentInput


def plan_outputs(
    subcommand: str,
    settings: InferenceSettings,
    run_directory: RunDirectory,
    vae: VAE,
    source: Source | None,
) -> tuple[list[Path], OutputKind]:
    """Return `output` and its side files, and their kind. `source` is None for `sample`."""
    paths, names = _list_output_paths(settings), source.names if source else range(settings.n)
    are_images = subcommand not in ("encode", "score") and vae.schema.supports_image_files
    kind = get_output_kind(settings.output, len(names), are_images)

    cause = f"input={settings.input}" if source else f"n={settings.n}"
    cause += f" with draws={settings.draws}" if settings.draws else ""
    example_bytes = _estimate_example_bytes(subcommand, kind, vae, source)
    validate_disk_space(settings.output, math.ceil(len(paths) * len(names) * example_bytes), cause)

    protected_paths = {settings.input: "the input"} if source else {}
    if run_directory.record.exists():  # a saved model's directory may hold any other file
        protected_paths |= read_training_paths(run_directory) | {run_directory.path: "the run"}
    protected_paths[run_directory.weights] = "the model"
    setting = f"output={settings.output}"
    if kind == "directory":
        files = _list_directory_files(subcommand, settings, paths, names)
        validate_output_paths(setting, protected_paths, files, paths)
    else:
        validate_output_paths(setting, protected_paths, map(OutputFile, paths))
    return paths, kind


def _list_output_paths(settings: InferenceSettings) -> list[Path]:
    path = settings.output
    if not path.name:
        raise UserError(f"output={path} needs a name of its own.")
    suffixes = [f"draw{number + 1}" for number in range(settings.draws)]
    suffixes += ["uncertainty"] * settings.uncertainty
    return [path, *(path.with_stem(f"{path.stem}_{suffix}") for suffix in suffixes)]


def _list_directory_files(
    subcommand: str, settings: InferenceSettings, directories: list[Path], names: Names
) -> Iterator[OutputFile]:
    is_numbered = isinstance(names, range)  # such names are distinct, and may be billions
    for directory in directories:
        if is_numbered and not directory.exists():
            continue
        for name in names:
            file_name = get_file_name(name, len(names))
            if subcommand == "impute" and isinstance(name, str):
                file_name = get_lossless_name(name)
            # The names in a CSV file of latents may be any text.
            if Path(file_name).anchor or ".." in Path(file_name).parts or "\0" in file_name:
                raise UserError(
                    f"input={settings.input} has the file name {name!r}, which is not a path "
                    f"within output={settings.output}. Rename it."
                )
            source_name = None if is_numbered else str(name)
            yield OutputFile(directory / file_name, source_name, settings.overwrite)


def _estimate_example_bytes(
    subcommand: str, kind: OutputKind, vae: VAE, source: Source | None
) -> float:
    value_size = vae.schema.value_size
    if subcommand in ("encode", "score"):
        value_count, value_size = vae.latent.out_features if subcommand == "encode" else 1, 4
    elif isinstance(source, ImageInput) and subcommand == "impute":  # at the files' own sizes
        paths = source.paths[:: math.ceil(len(source.paths) / 16)]
        pixel_count = sum(math.prod(read_upright_size(path)) for path in paths)
        value_count = vae.shape[0] * pixel_count // len(paths)
    elif kind in ("grid", "directory"):
        value_count = math.prod(vae.shape)
    else:
        value_count = math.prod((source if isinstance(source, ArrayInput) else vae).schema.layout)
    if kind in ("grid", "directory"):
        return max(DISK_BLOCK_BYTES, IMAGE_BYTES_PER_VALUE * value_count)
    return value_count * value_size * (CSV_EXPANSION if kind == "csv" else 1)
