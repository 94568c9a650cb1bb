"""Plugin lookup: `<directory>/<name>.py` defines one subclass of a plugin interface.

Code is run only from the directory that the user names, never from a path in a stored run.
"""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from autovae.runtime.errors import UserError
from autovae.runtime.files import compute_fingerprint
from autovae.runtime.plugins.importer import import_plugin
from autovae.runtime.plugins.sources import ModuleSource, read_plugin

_plugin_directory: Path | None = None


def use_plugins(directory: str | PathLike[str] | None) -> None:
    """Look up names that are not built in as modules in `directory`, from this call on."""
    global _plugin_directory
    if directory is None:
        return
    if not (path := Path(directory).expanduser().absolute()).is_dir():
        raise UserError(f"plugins={directory} is not a directory.")
    _plugin_directory = path


def find_class[Plugin](
    category: str, name: str, built_in: Mapping[str, type[Plugin]], base: type
) -> type[Plugin]:
    if name in built_in:
        return built_in[name]
    if not (modules := _read_sources(name)):
        raise UserError(
            f"There is no {category} {name!r}. Choose from {', '.join(built_in)}, "
            f"or name the directory of your {name}.py with plugins=<directory>."
        )
    module, path = import_plugin(name, modules), modules[name].path
    classes: list[Any] = [value for value in vars(module).values() if isinstance(value, type)]
    subclasses: list[type[Plugin]] = [
        cls for cls in classes if base in cls.__mro__ and cls.__module__ == module.__name__
    ]
    if len(subclasses) != 1:
        raise UserError(f"{path} must define one subclass of autovae.{base.__name__}.")
    if missing := sorted(getattr(subclasses[0], "__abstractmethods__", ())):
        raise UserError(f"{subclasses[0].__name__} in {path} lacks {' and '.join(missing)}.")
    return subclasses[0]


def compute_code_fingerprint(names: Iterable[str]) -> str | None:
    """Hash the named plugins and the modules that they import, as part of a run's id."""
    plugins = {name: modules for name in sorted(set(names)) if (modules := _read_sources(name))}
    imported = {name: source for modules in plugins.values() for name, source in modules.items()}
    ordered_names = [*plugins, *sorted(imported.keys() - plugins.keys())]
    texts = [imported[name].text for name in ordered_names]
    return compute_fingerprint(*texts) if texts else None


def _read_sources(name: str) -> dict[str, ModuleSource]:
    return read_plugin(_plugin_directory, name) if _plugin_directory else {}
