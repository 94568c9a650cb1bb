"""From the overrides of a sweep's jobs to validated requests."""

from collections.abc import Sequence
from dataclasses import replace

from autovae.config.composition.composer import Composer, Overrides, Request
from autovae.config.settings import RunSettings
from autovae.inference.serialization import validate_components
from autovae.runtime.plugins import use_plugins
from autovae.runtime.progress import Progress

BAR_DELAY_SECONDS = 0.5  # planning a few jobs shows no progress bar
COMPONENT_FIELDS = {"likelihood", "model", "pairs", "posterior", "prior", "divergence"}


class Planner:
    """`is_remote` is True if jobs run on other nodes, whose devices this process cannot query."""

    def __init__(self, composer: Composer, is_remote: bool) -> None:
        self.composer, self.is_remote = composer, is_remote
        self._validated_components: set[str] = set()

    def plan_jobs(self, jobs: Sequence[Overrides]) -> list[Request]:
        """Return a request for each job, or raise `UserError` if any of them is invalid."""
        requests = []
        with Progress("Checking", len(jobs), "job", delay_seconds=BAR_DELAY_SECONDS) as progress:
            for overrides in jobs:
                request = self.composer.create_request(overrides)
                self._validate_components(request.settings)
                if self.is_remote:
                    settings = request.settings.model_copy(update={"device": "cpu"})
                    request = replace(request, settings=settings)
                requests.append(request)
                progress.advance()
        return requests

    def _validate_components(self, settings: RunSettings) -> None:
        key = f"{settings.plugins} {settings.design.model_dump_json(include=COMPONENT_FIELDS)}"
        if key not in self._validated_components:
            use_plugins(settings.plugins)
            validate_components(settings.design)
            self._validated_components.add(key)
