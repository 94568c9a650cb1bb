"""A search's directory, and the summary of what it found."""

from dataclasses import dataclass
from pathlib import Path

from autovae.config.section import Section
from autovae.config.settings import SelectionMetric
from autovae.runs.record import read_stored
from autovae.runtime.errors import UserError
from autovae.runtime.files import write_text
from autovae.runtime.version import FORMAT_VERSION


class Candidate(Section):
    """A design, as its overrides, with its value of the selection metric."""

    overrides: tuple[str, ...]
    value: float | None
    error: str | None = None


class Tested(Section):
    run_id: str
    value: float


class SearchSummary(Section):
    format: int = FORMAT_VERSION
    name: str
    question: str
    yardstick: SelectionMetric
    trial_epochs: int
    trials: tuple[Candidate, ...]  # short, on validation data
    finalists: tuple[Candidate, ...]  # at full length, on validation data
    command: str  # that trains the winner: the finalist that did best on validation data
    baseline_command: str | None = None  # absent from older summaries
    winner: tuple[Tested, ...]  # one for each seed, on test data
    baseline: tuple[Tested, ...]


@dataclass(frozen=True)
class SearchDirectory:
    path: Path

    @classmethod
    def of(cls, output_dir: Path, name: str) -> "SearchDirectory":
        return cls(output_dir / "searches" / name)

    def write_summary(self, summary: SearchSummary) -> None:
        write_text(self.path / "summary.json", summary.model_dump_json(indent=1) + "\n")


def read_summaries(output_dir: Path, skip_damaged: bool = False) -> list[SearchSummary]:
    summaries = []
    for path in sorted(output_dir.glob("searches/*/summary.json")):
        try:
            summaries.append(
                read_stored(SearchSummary, path, "Run its search again to rewrite it.")
            )
        except UserError:
            if not skip_damaged:
                raise
    return summaries
