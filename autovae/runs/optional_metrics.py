"""The expensive scores, which a run gets when `metrics` requests them and then keeps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch

from autovae.data.splits import Splits
from autovae.evaluation.log_likelihood import estimate_log_likelihood
from autovae.evaluation.sample_quality import SampleScorer
from autovae.evaluation.score_types import LikelihoodProtocol
from autovae.inference.serialization import load_model
from autovae.runs.directory import RunDirectory
from autovae.runs.record import Record, append_or_replace, find_by_protocol


@dataclass(frozen=True)
class OptionalMetrics:
    scorer: SampleScorer | None
    likelihood_protocol: LikelihoodProtocol | None
    get_splits: Callable[[], Splits]  # deferred, as masks are slow to draw and seldom needed
    device: torch.device

    @property
    def protocols(self) -> set[str]:
        protocols = self.scorer and self.scorer.protocol, self.likelihood_protocol
        return {str(protocol) for protocol in protocols if protocol}

    def add_scores(self, record: Record, directory: RunDirectory, force: bool = False) -> Record:
        """Compute those that `record` lacks, or with `force` all, and write each at once."""
        if record.status != "ok":
            return record
        get_model = cache(lambda: load_model(directory.weights).to(self.device))

        def update_record(**changes: object) -> Record:
            if (updated := record.model_copy(update=changes)) != record:
                directory.write_record(updated)
            return updated

        if scorer := self.scorer:
            scores = None if force else find_by_protocol(record.image_scores, scorer.protocol)
            scores = scores or scorer.score(get_model())
            record = update_record(image_scores=append_or_replace(record.image_scores, scores))
        if protocol := self.likelihood_protocol:
            estimate = None if force else find_by_protocol(record.log_likelihoods, protocol)
            estimate = estimate or estimate_log_likelihood(
                get_model(), self.get_splits().test, protocol
            )
            record = update_record(
                log_likelihoods=append_or_replace(record.log_likelihoods, estimate)
            )
        return record
