"""Static checks of the manual and of `--help`: commands parse, links resolve, signatures match."""

import os
import re
import shlex
from inspect import signature

import pytest
from helpers.support import run_vpatch, write_set
from manual.exclusions import SKIPPED_STEPS, SLOW_STEPS
from manual.page_setup import PAGE_SETUP
from manual.pages import PAGE_FILES, PAGES, StepKind, get_step_key, parse_steps
from typer.main import get_command

import patcher
from vpatch.main import app

ROOT_COMMAND = get_command(app)
COMMANDS = ROOT_COMMAND.commands
DOCUMENTED_SIGNATURES = re.findall(r"`(\w+)\((.*?)\)`", PAGES["library.md"])


def assert_command_parses(command_line):
    """Assert that the CLI accepts `command_line`, which is the text after `vpatch `."""
    if command_line.startswith("merge %O"):  # a quoted `git config` value with git's placeholders
        command_line = command_line.removesuffix("'").replace("%L", "7")
    without_redirection = command_line.partition(" > ")[0]
    name, *arguments = shlex.split(without_redirection, comments=True)
    COMMANDS[name].make_context(name, arguments)


def assert_options_exist(command_line):
    """Assert that the command and options of `command_line` exist. Its arguments are ignored."""
    name, *arguments = shlex.split(command_line, comments=True)
    known_options = {option for parameter in COMMANDS[name].params for option in parameter.opts}
    options = {argument.partition("=")[0] for argument in arguments if argument.startswith("--")}
    assert options <= known_options, command_line


def list_anchors(page_name):
    """Return the anchors that GitHub generates for the headings of a page."""
    headings = re.findall(r"(?m)^#+ (.*)", PAGES[page_name])
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page_name", PAGES)
def test_page_commands_parse(page_name):
    for step in parse_steps(page_name):
        invocation = re.search(r"(?:^|[ /'])vpatch ([a-z].*)", step.text)
        if step.kind is StepKind.COMMAND and invocation:
            assert_command_parses(invocation[1])
    for command_line in re.findall(r"`vpatch ([a-z][^`]*)`", PAGES[page_name]):
        assert_options_exist(command_line)


@pytest.mark.parametrize("page_name", PAGES)
def test_page_relative_links_resolve(page_name):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page_name]):
        if path:
            assert (PAGE_FILES[page_name].parent / path).is_file()
        if anchor:
            linked_page = path.rpartition("/")[2] or page_name
            assert anchor in list_anchors(linked_page), f"{path}#{anchor}"


@pytest.mark.parametrize("command", [ROOT_COMMAND, *COMMANDS.values()], ids=["vpatch", *COMMANDS])
def test_help_examples_parse(command):
    examples = re.findall(r"Example: .*?vpatch (.*)", command.help)
    assert len(examples) == command.help.count("Example") > 0
    for example in examples:
        assert_command_parses(example)


@pytest.mark.parametrize("command", COMMANDS.values(), ids=list(COMMANDS))
def test_help_describes_every_parameter(command):
    assert [parameter.name for parameter in command.params if not parameter.help] == []


def test_commands_page_lists_every_command():
    assert [name for name in COMMANDS if f"`vpatch {name}" not in PAGES["commands.md"]] == []


@pytest.mark.parametrize(("function_name", "parameter_list"), DOCUMENTED_SIGNATURES)
def test_library_page_signature_matches_function(function_name, parameter_list):
    # The page shows the functions of the package, and the methods of a report.
    owner = patcher if function_name in patcher.__all__ else patcher.Report("demo", "1.0")
    actual_parameters = signature(getattr(owner, function_name)).parameters
    documented_parameters = signature(eval(f"lambda {parameter_list}: None")).parameters
    for index, documented in enumerate(documented_parameters.values()):
        assert documented == actual_parameters[documented.name].replace(annotation=documented.empty)
        if documented.kind is not documented.KEYWORD_ONLY:
            assert list(actual_parameters)[index] == documented.name


def test_exclusions_name_existing_steps():
    step_keys = {get_step_key(step) for page_name in PAGES for step in parse_steps(page_name)}
    assert {*SKIPPED_STEPS, *SLOW_STEPS} - step_keys == set()


@pytest.mark.parametrize("page_name", PAGE_SETUP)
def test_page_setup_patterns_match_existing_steps(page_name):
    steps = parse_steps(page_name)
    for pattern in PAGE_SETUP[page_name]:
        assert any(re.match(pattern, step.text) for step in steps), pattern


def test_readme_links_every_page():
    linked_pages = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES["README.md"]))
    assert linked_pages == PAGES.keys() - {"README.md"}


@pytest.mark.parametrize(
    ("typed_arguments", "expected_completions"),
    [("reb", ["rebase"]), ("apply --acc", ["--accept-review"]), ("show lo", ["logging"])],
)
def test_shell_completion_offers_commands_options_and_sets(
    patches, typed_arguments, expected_completions
):
    write_set(patches, "logging")
    completion_env = {
        "_VPATCH_COMPLETE": "complete_bash",
        "COMP_WORDS": f"vpatch {typed_arguments}",
        "COMP_CWORD": str(len(typed_arguments.split())),
    }
    process = run_vpatch(env={**os.environ, **completion_env})
    assert process.stdout.split() == expected_completions
