"""The reports of the matrix. Names, reasons and logs that look like markup must stay text."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from helpers.matrix_cases import ORIGINAL_CORE, RENAMED_CORE, publish_releases
from helpers.support import ROOT, assert_refused, run_vpatch, write_files, write_set
from selenium import webdriver

from compat_matrix.cells import (
    Breakage,
    Cell,
    CellStatus,
    ChangeKind,
    Level,
    MatrixResults,
    StatusChange,
)
from compat_matrix.reports import write_reports
from compat_matrix.schema import read_results

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"> | [a](b) ``` \x1b[0m"
DIFF = f"diff --git a/x b/x\n@@ -1 +1 @@\n-old\n+{MARKUP}\n"
PASSING_CELL = Cell(MARKUP, "demo", "1.3", Level.STATIC, status=CellStatus.PASS, reason="applies")
RESULTS = MatrixResults(
    [
        *(replace(PASSING_CELL, version=version) for version in ("1.0", "1.1", "1.2")),
        replace(PASSING_CELL, diff=DIFF),
        replace(
            PASSING_CELL,
            level=Level.BEHAVIOUR,
            status=CellStatus.FAIL,
            reason=MARKUP,
            log=f"log {MARKUP}",
        ),
        replace(PASSING_CELL, level=Level.DEVICE, status=CellStatus.NOT_RUN, reason="no NPU"),
    ],
    breakages=[
        Breakage(
            set_name=MARKUP,
            upstream="demo",
            level=Level.BEHAVIOUR,
            first_failing_version="1.3",
            last_passing_version="1.2",
            upstream_diff=DIFF,
        )
    ],
    changes=[
        StatusChange(
            kind=ChangeKind.BROKE,
            set_name=MARKUP,
            upstream="demo",
            version="1.3",
            level=Level.BEHAVIOUR,
        )
    ],
)


def find_executable_or_skip(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; .ci/run installs it")


def strip_colors(text):
    return re.sub(r"\x1b\[.*?m", "", text)


@pytest.fixture
def report_directory(work):
    write_reports(RESULTS, work / "reports")
    return work / "reports"


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--disable-gpu", "--disable-quic", "--disable-component-update"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    service = webdriver.ChromeService(find_executable_or_skip("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield driver


def test_json_report_round_trips_cells(report_directory):
    assert read_results(report_directory / "results.json").cells == RESULTS.cells


def test_junit_report_counts_cells_and_replaces_invalid_characters(report_directory):
    last_suite = ElementTree.parse(report_directory / "junit.xml").getroot()[-1]
    expected_counts = {"tests": "3", "failures": "1", "errors": "0", "skipped": "1"}
    assert last_suite.attrib == {"name": "demo 1.3", **expected_counts}
    assert last_suite.find("*/failure").text == f"log {MARKUP}".replace("\x1b", "?")


def test_markdown_report_groups_releases_and_escapes_markup(report_directory):
    text = (report_directory / "summary.md").read_text()
    assert "| 1.0 to 1.3 (4) | pass |" in text
    assert "| 1.3 | **fail** |" in text
    outside_code_blocks = "".join(text.split("````")[::2])
    assert "<img" not in outside_code_blocks
    assert "[a]" not in outside_code_blocks
    assert {line.count("|") for line in outside_code_blocks.splitlines()} == {0, 3}


def test_html_report_in_browser_shows_details_as_text(report_directory, browser):
    def find_element(selector):
        return browser.find_element("css selector", selector)

    browser.get((report_directory / "index.html").as_uri())
    status_colors = {
        find_element(f"td .{status}").value_of_css_property("background-color")
        for status in ("pass", "fail", "not-run")
    }
    assert len(status_colors) == 3
    assert not find_element("dialog").is_displayed()

    find_element("td .fail").click()
    assert find_element("#log").text.startswith("log </script><img")
    assert find_element("#diff del").text == "-old"
    assert find_element("#diff ins").text.startswith("+</script><img")

    find_element("dialog button").click()
    find_element("tbody tr:last-child td button").click()
    assert find_element("#reason").text == "applies"
    assert not find_element("#diff").is_displayed()

    assert not browser.find_elements("css selector", "img")
    assert not browser.execute_script("return performance.getEntriesByType('resource')")


def test_matrix_in_terminal_shows_progress_table_and_breakage(index, patches):
    publish_releases(index, {"1.0": ORIGINAL_CORE, "1.1": ORIGINAL_CORE, "1.2": RENAMED_CORE})
    write_set(patches, "[bold]log")
    process = run_vpatch("matrix", env={**os.environ, "TTY_COMPATIBLE": "1", "NO_COLOR": "1"})
    assert "3 of 3 cells" in strip_colors(process.stderr)
    _upstream, header, _rule, row, *_ = strip_colors(process.stdout).splitlines()
    assert header.split() == ["static", "1.0,", "1.1", "1.2"]
    assert row.split() == ["[bold]log", "pass", "fail"]
    assert "[bold]log first fails on demo 1.2 (static); works on 1.1" in process.stdout
    assert process.stdout.endswith("2 pass, 1 fail. Report: build/matrix/index.html\n")


def test_matrix_output_directory_with_user_file_is_rejected(index, work, patches):
    publish_releases(index, {"1.0": ORIGINAL_CORE})
    write_set(patches, "log")
    write_files(work / "site", {"index.html": "mine"})
    assert_refused(run_vpatch("matrix", "--out=site"), 1, "site/index.html", "--out")
    assert (work / "site/index.html").read_text() == "mine"


def test_github_workflows_pass_actionlint():
    workflow_files = sorted(ROOT.glob(".github/workflows/*.yml"))
    command = [find_executable_or_skip("actionlint"), *workflow_files]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "")
