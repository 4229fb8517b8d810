"""Render results as JUnit XML: a test suite for each release, and a test case for each cell."""

import re
from collections import Counter
from itertools import groupby
from xml.etree import ElementTree

from compat_matrix.cells import Cell, CellStatus, MatrixResults

_INVALID_XML_CHARACTERS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render_junit(results: MatrixResults) -> str:
    root = ElementTree.Element("testsuites", name="vpatch matrix")
    for suite_name, cells in groupby(results.cells, lambda cell: f"{cell.upstream} {cell.version}"):
        root.append(_build_test_suite(suite_name, list(cells)))
    ElementTree.indent(root)
    return _INVALID_XML_CHARACTERS.sub("?", ElementTree.tostring(root, "unicode")) + "\n"


def _build_test_suite(name: str, cells: list[Cell]) -> ElementTree.Element:
    tag_counts = Counter(map(_get_result_tag, cells))
    suite = ElementTree.Element(
        "testsuite",
        name=name,
        tests=str(len(cells)),
        failures=str(tag_counts["failure"]),
        errors=str(tag_counts["error"]),
        skipped=str(tag_counts["skipped"]),
    )
    for cell in cells:
        case_name = f"{cell.set_name} ({cell.level})"
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=case_name)
        if tag := _get_result_tag(cell):
            result = ElementTree.SubElement(case, tag, message=f"{cell.status}: {cell.reason}")
            if cell.status is CellStatus.FAIL:
                result.text = cell.log
        if cell.is_success_with_faults:
            ElementTree.SubElement(case, "system-out").text = "\n".join(cell.preexisting_faults)
    return suite


def _get_result_tag(cell: Cell) -> str | None:
    """Return the JUnit element for the status of `cell`. A passing test case has none."""
    if cell.status is CellStatus.FAIL:
        return "error" if cell.is_fault else "failure"
    return None if cell.status is CellStatus.PASS else "skipped"
