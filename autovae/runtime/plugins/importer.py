"""Executing a plugin's sources as a private package.

The package's name is a hash of the sources. An edited plugin is therefore a new package, and a
plugin's modules never collide with those of another plugin directory or of the calling program.
"""

import ast
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from autovae.runtime.errors import UserError
from autovae.runtime.files import compute_fingerprint
from autovae.runtime.plugins.sources import ModuleSource, can_be_local


def import_plugin(name: str, modules: Mapping[str, ModuleSource]) -> ModuleType:
    """Import the module `name` from `modules`, the result of `read_plugin`."""
    contents = (part for source in modules.values() for part in (bytes(source.path), source.text))
    package = f"autovae_plugin_{compute_fingerprint(*contents)}"
    if package not in sys.modules:
        sys.meta_path.insert(0, _PackageImporter(package, modules))
    try:
        return import_module(f"{package}.{name}")
    except Exception as error:
        paths = {str(source.path) for source in modules.values()}
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in paths]
        location = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        cause = f"{type(error).__name__}: {error}".replace(f"{package}.", "")
        raise UserError(f"Cannot import {modules[name].path}: {cause}{location}.") from error


@dataclass
class _PackageImporter(MetaPathFinder, Loader):
    package: str
    modules: Mapping[str, ModuleSource]

    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        package, _dot, name = fullname.partition(".")
        if package != self.package or (name and name not in self.modules):
            return None
        return ModuleSpec(fullname, self, is_package=not name or self.modules[name].is_package)

    def exec_module(self, module: ModuleType) -> None:
        if name := module.__name__.partition(".")[2]:
            path, text = self.modules[name]
            module.__file__ = str(path)
            tree = _ImportRewriter(self, name).visit(ast.parse(text, path))
            exec(compile(ast.fix_missing_locations(tree), path, "exec"), vars(module))


@dataclass
class _ImportRewriter(ast.NodeTransformer):
    """Redirects the absolute imports of local modules to the private package."""

    importer: _PackageImporter
    module_name: str

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.ImportFrom:
        if not node.level and self._is_local(str(node.module)):
            node.module = f"{self.importer.package}.{node.module}"
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        package, statements = self.importer.package, list[ast.stmt]()
        for alias in node.names:
            if not self._is_local(alias.name):
                statements.append(ast.Import([alias]))
                continue
            top_level = alias.name.partition(".")[0]
            qualified = ast.alias(f"{package}.{alias.name}", alias.asname or top_level)
            statements.append(ast.Import([qualified]))
            if not alias.asname:  # `import a.b` binds a
                statements.append(ast.ImportFrom(package, [ast.alias(top_level)], level=0))
        return [ast.copy_location(statement, node) for statement in statements]

    def _is_local(self, name: str) -> bool:
        is_known = name.partition(".")[0] in self.importer.modules
        return is_known and can_be_local(name, self.module_name)
