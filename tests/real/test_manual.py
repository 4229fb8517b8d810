"""Run each page of the manual on real releases, except for its slow steps."""

import pytest
from manual.exclusions import SKIPPED_STEPS, SLOW_STEPS
from manual.pages import PAGES, get_step_key, parse_steps
from manual.step_runner import run_page

pytestmark = pytest.mark.releases
PAGES_WITH_FAST_STEPS = [
    page
    for page in PAGES
    if set(map(get_step_key, parse_steps(page))) - {*SKIPPED_STEPS, *SLOW_STEPS}
]


@pytest.mark.parametrize("page", PAGES_WITH_FAST_STEPS)
def test_page_without_slow_steps_runs_as_documented(page, work):
    run_page(page, work, excluded_steps=SLOW_STEPS)
