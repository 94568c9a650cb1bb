"""One run: train it unless it is finished, and score it unless it is scored."""

from dataclasses import dataclass

from autovae.config.settings import RunSettings
from autovae.data.loading import resolve_data_directory
from autovae.data.splits import Splits
from autovae.inference.defaults import resolve_defaults
from autovae.inference.serialization import create_model
from autovae.model.components import create_latent
from autovae.model.vae import VAE
from autovae.runs.directory import RunDirectory
from autovae.runs.executor import Execution, execute_run
from autovae.runs.identity import compute_run_id
from autovae.runs.locking import modify_run
from autovae.runs.optional_metrics import OptionalMetrics
from autovae.runs.record import Record
from autovae.runs.resources import Resources
from autovae.runs.results import validate_results_file
from autovae.runs.training import train_and_record
from autovae.runtime.devices import choose_device
from autovae.runtime.plugins import use_plugins
from autovae.runtime.progress import log_message
from autovae.runtime.seeding import CPU, use_seed
from autovae.runtime.tensors import is_damaged
from autovae.training.limits import validate_training_size
from autovae.training.tensorboard import require_tensorboard


@dataclass(frozen=True)
class Outcome:
    record: Record
    directory: RunDirectory
    is_cached: bool  # found finished, and not trained by this call


class Job:
    """A request for a run, validated and with its data loaded. Constructing one writes nothing."""

    def __init__(self, settings: RunSettings, resources: Resources) -> None:
        self.resources = resources
        design, self.device = settings.design, choose_device(settings.device)
        validate_results_file(settings.output_dir)
        use_plugins(settings.plugins)
        if settings.tensorboard:
            require_tensorboard()
        with use_seed(CPU):
            create_latent(design)  # refuses a pair with an infinite KL before any download
        self.data_dir = resolve_data_directory(settings.data_dir)
        resources.validate_output_directory(settings.output_dir, design.dataset.name, self.data_dir)
        self.data = resources.load_dataset(design, self.data_dir, self.device)
        design = resolve_defaults(design, settings.automatic, self.data)
        self.settings = settings.model_copy(update={"design": design})
        self.run_id = compute_run_id(design, self.data.fingerprint)
        self.directory = RunDirectory.from_id(settings.output_dir, self.run_id)

    @property
    def splits(self) -> Splits:
        return self.resources.get_splits(self.data, self.settings.design)

    @property
    def optional_metrics(self) -> OptionalMetrics:
        settings = self.settings
        return self.resources.get_optional_metrics(settings.metrics, self.data, settings.design)

    def find_trained_record(self) -> Record | None:
        """The run's record, unless it has to be trained."""
        if self.settings.force or not self.directory.record.exists():
            return None
        record = self.directory.read_record()
        lacks_weights = record.status == "ok" and is_damaged(self.directory.weights)
        return None if record.status == "failed" or lacks_weights else record

    def find_complete_record(self) -> Record | None:
        """The run's record, if its row already has all the requested scores."""
        requested, record = self.optional_metrics.protocols, self.find_trained_record()
        if record is None or record.status != "ok":
            return record
        return record if requested <= {str(s.protocol) for s in record.latest_scores} else None

    def run(self) -> Outcome:
        return execute_run(self.device, self.execute())

    def execute(self) -> Execution[Outcome]:
        # Before the directory is created, so that a mistake leaves none.
        model = None if self.find_trained_record() else self.prepare()
        return (yield from modify_run(self.directory, self._execute_locked(model)))

    def prepare(self) -> VAE:
        """Load and build all that training and scoring need, and return the untrained model."""
        if scorer := self.optional_metrics.scorer:
            scorer.network.load()
        return self.create_untrained_model()

    def create_untrained_model(self) -> VAE:
        model = create_model(self.settings.design, self.data.schema)
        validate_training_size(model, len(self.splits.train), self.device)
        return model.to(self.device)

    def _execute_locked(self, model: VAE | None) -> Execution[Outcome]:
        record = cached_record = self.find_trained_record()  # perhaps while waiting for the lock
        if record is None:
            initial_record = Record(
                run_id=self.run_id,
                status="ok",
                design=self.settings.design,
                data_fingerprint=self.data.fingerprint,
                data_dir=self.data_dir,
            )
            model, target = model or self.prepare(), self._choose_target_directory()
            record = yield from train_and_record(
                initial_record, model, self.splits, self.data, target, self.settings
            )
            self.directory.install_replacement()
        record = self.optional_metrics.add_scores(record, self.directory)
        return Outcome(record, self.directory, is_cached=cached_record is not None)

    def _choose_target_directory(self) -> RunDirectory:
        """The directory to train in. A finished run is not touched until its successor is whole."""
        directory, force = self.directory, self.settings.force
        if not directory.is_finished():
            if force:
                directory.checkpoint.unlink(missing_ok=True)
            return directory
        if not force:
            log_message(f"{directory.weights} is damaged or missing, so the run is trained again.")
        return directory.replacement
