"""The summary that is printed when a run ends."""

from collections.abc import Iterator

from autovae.runs.directory import RunDirectory
from autovae.runs.record import Record, get_bound_alpha


def print_summary(record: Record, run_directory: RunDirectory, is_cached: bool) -> None:
    print(f"Run {record.run_id}: {record.status}{' (trained earlier)' if is_cached else ''}")
    for label, text in [*_iterate_summary_lines(record), ("Directory", str(run_directory.path))]:
        print(f"  {label:<9} {text}")


def _iterate_summary_lines(record: Record) -> Iterator[tuple[str, str]]:
    if record.error:
        yield "Cause", record.error
    if scores := record.scores:
        terms = f"NLL {scores.nll:.2f}, KL {scores.kl:.2f}"
        yield "ELBO", f"{scores.elbo:.2f} nats per test example ({terms})"
        order = f"alpha {get_bound_alpha(record.row()):g}, K {record.design.divergence.samples}"
        yield "VR bound", f"{scores.vr_bound:.2f} ({order})"
        for estimate in record.log_likelihoods[-1:]:
            yield "log p(x)", f"{estimate.log_likelihood:.2f}, from {estimate.protocol}"
        if scores.active_nodes is not None:
            node_count = sum(group.nodes for group in record.design.groups)
            yield "Active", f"{scores.active_nodes} of {node_count} nodes"
        if scores.ssim is not None:
            yield "SSIM", f"{scores.ssim:.3f}"
        if scores.prior_df or scores.posterior_df:
            dfs = {"prior": scores.prior_df, "posterior median": scores.posterior_df}
            yield "Student-t", ", ".join(f"{side} df {df:.1f}" for side, df in dfs.items() if df)
        if scores.rmse_weighted is not None:
            rmse_values = {
                "corrected": scores.rmse_corrected,
                "weighted": scores.rmse_weighted,
                "one sample": scores.rmse_single,
                "mean fill": scores.rmse_mean_fill,
            }
            texts = (f"{name} {rmse:.3f}" for name, rmse in rmse_values.items() if rmse is not None)
            yield "RMSE", f"on hidden pixels: {', '.join(texts)}"
    for image_scores in record.image_scores[-1:]:
        yield "FID", f"{image_scores.fid:.1f}"
        yield "KID", f"{image_scores.kid:.4f} +/- {image_scores.kid_std:.4f}"
        yield "", f"both by {image_scores.protocol}"
    if training := record.training:
        mode = f"{training.device}, {training.precision}{', compiled' if training.compiled else ''}"
        duration = f"{training.epochs_trained} epochs in {training.train_seconds:.1f} s"
        best_epoch = f"; epoch {training.kept_epoch} did best on validation data"
        suffix = best_epoch if record.design.train.validation else ""
        yield "Training", f"{duration} ({mode}){suffix}"
