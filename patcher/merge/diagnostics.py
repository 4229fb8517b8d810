"""Create the merge's diagnostics, whose messages name the two sides through arguments."""

from typing import Any, NamedTuple

from patcher.diagnostics import Diagnostic, DiagnosticCode


class SideNames(NamedTuple):
    """What a diagnostic calls each side of the merge."""

    ours: str = "upstream"
    """The version that receives the result."""
    theirs: str = "the change"
    """The version whose difference from the base is merged."""


DEFAULT_SIDE_NAMES = SideNames()


def create_diagnostic(code: DiagnosticCode, /, **arguments: Any) -> Diagnostic:
    """Return a diagnostic with `arguments`, and the default name of each side that it mentions."""
    template = "".join(code.summary)
    side_names = DEFAULT_SIDE_NAMES._asdict()
    names = {side: name for side, name in side_names.items() if f"{{{side}}}" in template}
    return code.create(**names, **arguments)


def rename_sides(diagnostic: Diagnostic, side_names: SideNames) -> Diagnostic:
    """Return `diagnostic` with `side_names` in place of the default names."""
    names = side_names._asdict()
    return diagnostic.with_arguments(
        **{side: names[side] for side in names.keys() & diagnostic.arguments.keys()}
    )


class MergeConflictError(Exception):
    """An edit cannot be applied safely. The arguments are those of `create_diagnostic`."""

    def __init__(self, code: DiagnosticCode, /, **arguments: Any) -> None:
        self.diagnostic = create_diagnostic(code, **arguments)
        super().__init__(self.diagnostic)
