"""Render the manual's table of diagnostic codes. Run this file to update docs/diagnostics.md."""

import pkgutil
from importlib import import_module
from pathlib import Path
from string import Formatter

from patcher.diagnostics import DiagnosticCode, codes

MANUAL_PAGE = Path(__file__).parents[2] / "docs/diagnostics.md"
TABLE_HEADER = "| code | status | what was found | what to do |\n| --- | --- | --- | --- |\n"


def load_catalogs():
    """Return the codes of each catalog module, keyed by module name and then by constant name."""
    catalogs = {}
    for module_info in pkgutil.iter_modules(codes.__path__, f"{codes.__name__}."):
        members = vars(import_module(module_info.name))
        catalogs[module_info.name] = {
            name: value for name, value in members.items() if isinstance(value, DiagnosticCode)
        }
    return catalogs


def describe_template(template):
    """Return `template` with placeholders in upper case, and optional fragments in brackets."""
    fragments = [template] if isinstance(template, str) else template
    required, *optional = (
        "".join(text + (name or "").upper() for text, name, _, _ in Formatter().parse(fragment))
        for fragment in fragments
    )
    description = required + "".join(f"\\[{fragment}\\]" for fragment in optional)
    return " ".join(description.replace("|", "\\|").split())


def render_manual_page():
    all_codes = {code for catalog in load_catalogs().values() for code in catalog.values()}
    rows = [
        f"| `{code.name}` | {code.status if code.status.is_blocking else 'note'} "
        f"| {describe_template(code.summary)} | {describe_template(code.action) or 'Nothing.'} |\n"
        for code in sorted(all_codes, key=lambda code: code.name)
        if not code.is_aggregate
    ]
    introduction = MANUAL_PAGE.read_text("utf-8").partition(TABLE_HEADER)[0]
    return "".join([introduction, TABLE_HEADER, *rows])


if __name__ == "__main__":
    MANUAL_PAGE.write_text(render_manual_page(), "utf-8")
