"""A Hydra config loader that reads each file once."""

import copy
import re
from pathlib import Path
from typing import Any, Self

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.plugins.config_source import ConfigResult

from autovae.config.composition.location import ConfigLocation
from autovae.runtime.errors import UserError

# Hydra misses this directive after a byte-order mark, a `---` or another comment.
_PACKAGE_DIRECTIVE = re.compile(r"(?:[ \t]*(?:#.*|---[ \t]*)?\n)*?[ \t]*#\s*@package[ \t]+(\S+)")


class SnapshotRepository(ConfigRepository):
    """Serves each config as it was first read, so that an edit cannot change a running sweep."""

    def __init__(
        self, config_search_path: ConfigSearchPath, snapshot: dict[str, ConfigResult]
    ) -> None:
        super().__init__(config_search_path)
        self.snapshot = snapshot

    def load_config(self, config_path: str) -> ConfigResult | None:
        if config_path not in self.snapshot:
            try:
                result = super().load_config(config_path)
            except ValueError as error:  # also for text that is not UTF-8
                reason = str(error).splitlines()[0]
                raise UserError(f"Cannot read the config {config_path}: {reason}.") from error
            if result is None:
                return None
            if result.header["package"] is None and result.path.startswith("file://"):
                directory = result.path.removeprefix("file://")
                path = Path(directory, f"{config_path.removesuffix('.yaml')}.yaml")
                if directive := _PACKAGE_DIRECTIVE.match(path.read_text(encoding="utf-8-sig")):
                    result.header["package"] = directive[1]
            self.snapshot[config_path] = result
        return copy.deepcopy(self.snapshot[config_path])

    def config_exists(self, config_path: str) -> bool:
        return config_path in self.snapshot or super().config_exists(config_path)

    def __deepcopy__(self, memo: Any) -> Self:
        # Hydra copies the repository for each composition, and the copies must share the snapshot.
        return copy.copy(self)


def create_loader(location: ConfigLocation) -> ConfigLoaderImpl:
    primary_directory, *other_directories = location.directories
    search_path = create_config_search_path(f"file://{primary_directory}")
    for directory in other_directories:
        search_path.prepend("command-line", f"file://{directory}", SearchPathQuery("schema"))
    loader = ConfigLoaderImpl(search_path)
    snapshot = location.snapshots.setdefault(location.directories, {})
    loader.repository = SnapshotRepository(search_path, snapshot)
    return loader
