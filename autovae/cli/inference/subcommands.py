"""`sample`, `encode`, `decode`, `reconstruct`, `score` and `impute`: from files to files."""

from collections.abc import Iterator
from contextlib import ExitStack

import torch
from torch import Tensor

from autovae.cli.inference.planning import Source, plan_outputs
from autovae.cli.inference.writers import Results, get_lossless_name, open_writer
from autovae.config.settings import InferenceSettings
from autovae.data.schema import Schema
from autovae.evaluation.images import generate_examples
from autovae.evaluation.imputation import impute
from autovae.inference.inputs import ArrayInput, ImageInput, InputChunk, Names, open_input
from autovae.inference.latents import LatentInput, open_latents
from autovae.inference.operations import (
    decode_latents,
    encode_examples,
    reconstruct_chunk,
    score_chunk,
    use_inference_mode,
)
from autovae.inference.trained_model import load
from autovae.model.vae import VAE
from autovae.runs.directory import RunDirectory
from autovae.runtime.errors import UserError
from autovae.runtime.progress import Progress, log_message

COLUMN_NAMES = {"encode": "z", "score": "log_likelihood"}


def execute_subcommand(subcommand: str, settings: InferenceSettings) -> None:
    run_directory = _find_model_directory(settings)
    vae = load(run_directory.path, settings.device, settings.plugins).vae
    source = _open_source(subcommand, settings, vae)
    paths, kind = plan_outputs(subcommand, settings, run_directory, vae, source)
    count, column = len(source.names) if source else settings.n, COLUMN_NAMES.get(subcommand, "x")
    with ExitStack() as stack, use_inference_mode(vae, settings.seed):
        writers = [stack.enter_context(open_writer(path, kind, count, column)) for path in paths]
        progress = stack.enter_context(Progress(subcommand.capitalize(), count, "example"))
        for outputs in _iterate_results(subcommand, settings, vae, source):
            for write, results in zip(writers, outputs, strict=True):
                write(results)
            progress.advance(len(outputs[0].names))
    log_message(f"Wrote {', '.join(map(str, paths))}")


def _find_model_directory(settings: InferenceSettings) -> RunDirectory:
    """`run` is a run's id or directory, or the directory of a saved model, which has no record."""
    try:
        return RunDirectory.find(settings.run, settings.output_dir)
    except UserError:
        if (directory := RunDirectory(settings.run)).weights.is_file():
            return directory
        raise


def _open_source(subcommand: str, settings: InferenceSettings, vae: VAE) -> Source | None:
    if subcommand == "sample":
        return None
    if not settings.input.exists():
        raise UserError(f"There is no input {settings.input}.")
    if subcommand == "decode":
        return open_latents(settings.input, settings.key, vae)
    return open_input(settings.input, settings.key, vae, mask_transparent=subcommand == "impute")


def _iterate_results(
    subcommand: str, settings: InferenceSettings, vae: VAE, source: Source | None
) -> Iterator[list[Results]]:
    """For each chunk, yield the results for each output path."""
    if source is None:
        start = 0
        for rows in generate_examples(vae, settings.n):
            yield [_create_results(range(start, start + len(rows)), rows, vae.schema)]
            start += len(rows)
    elif isinstance(source, LatentInput):
        for names, latents in source.iterate_chunks():
            yield [_create_results(names, decode_latents(vae, latents), vae.schema)]
    else:
        for chunk in source.iterate_chunks():
            if subcommand == "encode":
                yield [Results(chunk.names, encode_examples(vae, chunk.clipped_examples))]
            elif subcommand == "score":
                scores = score_chunk(vae, chunk, settings.samples, settings.seed)
                yield [Results(chunk.names, scores)]
            elif subcommand == "reconstruct":
                yield [_create_results(chunk.names, reconstruct_chunk(vae, chunk), chunk.schema)]
            else:
                yield from _iterate_imputations(settings, vae, source, chunk)


def _create_results(names: Names, rows: Tensor, schema: Schema) -> Results:
    return Results(names, schema.inverse_transform(rows), schema.render_images(rows))


def _iterate_imputations(
    settings: InferenceSettings, vae: VAE, source: ArrayInput | ImageInput, chunk: InputChunk
) -> Iterator[list[Results]]:
    examples = chunk.clipped_examples
    result = impute(vae, examples, settings.samples, draws=settings.draws, noise_seed=settings.seed)
    imputations = [result.images, *result.draws.unbind(1)]
    deviations = [result.uncertainty] * settings.uncertainty

    def restore_outputs(target: InputChunk, indices: slice) -> list[Tensor]:
        imputed = [target.restore_imputed(rows[indices]) for rows in imputations]
        return imputed + [target.restore_uncertainty(rows[indices]) for rows in deviations]

    if isinstance(source, ArrayInput):
        outputs = zip(restore_outputs(chunk, slice(None)), imputations + deviations, strict=True)
        yield [
            Results(chunk.names, values, vae.schema.render_images(rows)) for values, rows in outputs
        ]
        return
    for index, name in enumerate(chunk.names):  # one at a time, as files may be large
        indices = slice(index, index + 1)
        file_chunk, dtype = source.read_full_size(name, examples[indices])
        names = [get_lossless_name(str(name))]
        yield [
            Results(names, values.to(torch.result_type(values, 1.0)), values, dtype)
            for values in restore_outputs(file_chunk, indices)
        ]
