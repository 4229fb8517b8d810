"""Check for imports of first-party modules and names that do not exist."""

import ast
from collections.abc import Iterator

from patcher.diagnostics.codes import verify as codes
from patcher.semantic.module_exports import is_build_artifact, may_provide_name
from patcher.semantic.program import Program
from patcher.semantic.resolver import Resolver
from patcher.semantic.sites import NodeSite
from patcher.semantic.values import ImportedValue
from patcher.verify.faults import CheckFinding, FaultKind

IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError", "Exception")
"""The exceptions whose handler makes an import optional."""


def check_import(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    if isinstance(site.node, ast.alias) and not site.catches_exception(*IMPORT_ERRORS):
        yield from find_unresolved_import(site, resolver.program)


def find_unresolved_import(site: NodeSite, program: Program) -> Iterator[CheckFinding]:
    """Yield a finding if the `ast.alias` at `site` would fail, whether or not that is handled."""
    assert site.parent
    name, statement = site.node.name, site.parent.node
    is_from_import = isinstance(statement, ast.ImportFrom)
    module_name = site.scope.module.resolve_imported_module(statement) if is_from_import else name
    if not program.is_first_party(module_name):
        return
    subject = ImportedValue(module_name)
    if not program.has_module(module_name):
        if not is_build_artifact(module_name, program):
            diagnostic = codes.MISSING_MODULE.create(module=module_name)
            last_component = module_name.rpartition(".")[2]
            yield CheckFinding(FaultKind.MODULE, last_component, diagnostic, subject=subject)
    elif is_from_import and name != "*" and not may_provide_name(module_name, name, site, program):
        diagnostic = codes.MISSING_IMPORTED_NAME.create(module=module_name, name=name)
        yield CheckFinding(FaultKind.IMPORT, name, diagnostic, subject=subject)
