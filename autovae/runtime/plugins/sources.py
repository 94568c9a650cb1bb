"""Reading a plugin's source together with the modules beside it that it imports."""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple


class ModuleSource(NamedTuple):
    path: Path  # a directory for a namespace package
    text: bytes

    @property
    def is_package(self) -> bool:
        return self.path.suffix != ".py" or self.path.name == "__init__.py"


# Maps (plugin directory, module name) to the module's source, or to None if there is none.
Snapshot = dict[tuple[Path, str], ModuleSource | None]

# The package name of the plugin directory when relative imports are resolved.
_ROOT_PACKAGE = "plugins"
_snapshot: Snapshot | None = None


@contextmanager
def freeze_sources(snapshot: Snapshot | None = None) -> Iterator[None]:
    """Read each source at most once in this block, so that an edit cannot change a running job.

    A worker passes the `snapshot` of its coordinator.
    """
    global _snapshot
    previous, _snapshot = _snapshot, {} if snapshot is None else snapshot
    try:
        yield
    finally:
        _snapshot = previous


def get_snapshot() -> Snapshot:
    return {} if _snapshot is None else _snapshot


def read_plugin(directory: Path, name: str) -> dict[str, ModuleSource]:
    """Return the sources of `<name>.py` and of all that it imports from `directory`, by module.

    The result is empty if there is no such file.
    """
    source = _read_module(directory, name) if name.isidentifier() else None
    if source is None or source.is_package:
        return {}
    modules, pending = {name: source}, [name]
    while pending:
        importer = pending.pop()
        for imported in _list_imports(importer, modules[importer]):
            if imported not in modules and (module := _read_module(directory, imported)):
                modules[imported] = module
                pending.append(imported)
    return modules


def can_be_local(imported: str, importer: str) -> bool:
    """Return True if the absolute import `imported` may refer to the plugin directory.

    A plugin may have the name of the library that it wraps, or of a standard module.
    """
    top_level = imported.partition(".")[0]
    return top_level not in (importer, "autovae") and top_level not in sys.stdlib_module_names


def _read_module(directory: Path, name: str) -> ModuleSource | None:
    snapshot = get_snapshot()
    if (directory, name) not in snapshot:
        stem = directory.joinpath(*name.split("."))
        files = [path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()]
        source: ModuleSource | None
        if files:
            source = ModuleSource(files[0], files[0].read_bytes().replace(b"\r\n", b"\n"))
        else:
            source = ModuleSource(stem, b"") if any(stem.glob("**/*.py")) else None
        snapshot[directory, name] = source
    return snapshot[directory, name]


@cache
def _list_imports(importer: str, source: ModuleSource) -> list[str]:
    """Return every name that an import statement may load as a module, parent packages included."""
    try:
        nodes = list(ast.walk(ast.parse(source.text)))
    except SyntaxError:
        return []  # reported when the module is executed
    package = f"{_ROOT_PACKAGE}.{importer}"
    package = package if source.is_package else package.rpartition(".")[0]
    names: list[str] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names if can_be_local(alias.name, importer)]
        elif isinstance(node, ast.ImportFrom) and node.level:
            with suppress(ImportError):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{parent}.{alias.name}".partition(".")[2] for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and can_be_local(str(node.module), importer):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    parts = [name.removesuffix(".*").split(".") for name in names]
    return [".".join(name[: length + 1]) for name in parts for length in range(len(name))]
