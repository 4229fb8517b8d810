"""Run the pages of the manual that have slow steps, including those steps: `nox -s manual`."""

import pytest
from manual.exclusions import SLOW_STEPS
from manual.pages import PAGES, get_step_key, parse_steps
from manual.step_runner import run_page

pytestmark = pytest.mark.releases


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SLOW_STEPS.keys() & map(get_step_key, parse_steps(page))]
)
def test_page_with_slow_steps_runs_as_documented(page, work):
    run_page(page, work)
