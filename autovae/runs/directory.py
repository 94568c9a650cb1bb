"""One run's directory."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from omegaconf import OmegaConf

from autovae.config.design import Design
from autovae.runs.record import Record, read_stored
from autovae.runtime.csv_format import format_csv
from autovae.runtime.errors import DamagedFileError, UserError
from autovae.runtime.files import replace_atomically, write_text

FIGURE_NAMES = ("curve", "samples", "reconstructions")


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    @classmethod
    def from_id(cls, output_dir: Path, run_id: str) -> "RunDirectory":
        return cls(output_dir / "runs" / run_id)

    @classmethod
    def find(cls, run: Path, output_dir: Path) -> "RunDirectory":
        """By its path, or by its id in `output_dir`."""
        by_id = cls.from_id(output_dir, str(run))
        return cls.existing(by_id.path if by_id.record.exists() else run)

    @classmethod
    def existing(cls, path: Path) -> "RunDirectory":
        directory = cls(path)
        if not directory.record.is_file():
            raise UserError(
                f"{path} is not a finished run: it has no {directory.record.name}. "
                "Name a directory such as outputs/runs/<run_id>."
            )
        return directory

    @property
    def output_dir(self) -> Path | None:
        """The directory whose `results.csv` lists this run, unless the run was moved out of it."""
        runs = self.path.resolve().parent
        return runs.parent if runs.name == "runs" else None

    @property
    def record(self) -> Path:
        return self.path / "record.json"

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def weights(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def curve(self) -> Path:
        return self.path / "curve.csv"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    def get_figure_path(self, name: str) -> Path:
        return self.path / f"{name}.png"

    @property
    def lock(self) -> Path:
        return self.path / ".lock"

    @property
    def replacement(self) -> "RunDirectory":
        """Where a finished run is trained again, so that it stays whole until the new one is."""
        return RunDirectory(self.path / ".replacement")

    def install_replacement(self) -> None:
        """Take over the files of `replacement` if it is complete. Files of the user's own stay.

        They are copied, the record last, so that the next call repeats an interrupted one.
        """
        source = self.replacement
        if not source.record.exists() or source.read_record().status == "failed":
            return
        for new_path, path in zip(source._list_files(), self._list_files(), strict=True):
            if new_path.exists():
                with replace_atomically(path) as temporary_path:
                    shutil.copyfile(new_path, temporary_path)
            else:
                path.unlink(missing_ok=True)
        if source.tensorboard.exists():
            shutil.rmtree(self.tensorboard, ignore_errors=True)
            source.tensorboard.rename(self.tensorboard)
        source.record.unlink()
        shutil.rmtree(source.path)

    def _list_files(self) -> list[Path]:
        figures = map(self.get_figure_path, FIGURE_NAMES)
        return [self.config, self.checkpoint, self.curve, *figures, self.weights, self.record]

    def read_record(self) -> Record:
        return read_stored(Record, self.record, "Train the run again with force=true.")

    def is_finished(self) -> bool:
        """Whether training ended here. A damaged record counts, as the weights may be whole."""
        try:
            return self.record.exists() and self.read_record().status != "failed"
        except DamagedFileError:
            return True

    def write_record(self, record: Record) -> None:
        write_text(self.record, record.dump_json())

    def write_config(self, design: Design, data_dir: Path) -> None:
        settings = design.model_dump(mode="json", exclude_none=True)
        # A path that YAML or OmegaConf would alter is read from the record instead.
        if design.dataset.name == "custom" and (path := str(data_dir)).isprintable():
            settings["dataset"] |= {} if "${" in path else {"path": path}
        write_text(self.config, OmegaConf.to_yaml(settings))

    def write_curve(self, curve: Sequence[Mapping[str, float]]) -> None:
        write_text(self.curve, format_csv(curve))
