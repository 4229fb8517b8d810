"""Execute the steps of a manual page in their own directory and Python environment."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig

from helpers.demo_package import VirtualEnvironment
from helpers.support import write_files, write_set
from manual.exclusions import SKIPPED_STEPS
from manual.page_setup import PAGE_SETUP
from manual.pages import StepKind, get_step_key, parse_steps

_RULE_EXAMPLE_VERSIONS = ("0.13.0", "0.16.0")


def run_page(page_name, root, excluded_steps=()):
    """Execute the page `page_name` below `root`. `excluded_steps` are keys of steps to skip."""
    runner = StepRunner(root)
    pending_setup = dict(PAGE_SETUP.get(page_name, {}))
    for step in parse_steps(page_name):
        if step.starts_block:
            runner.output = ""
        for pattern in [pattern for pattern in pending_setup if re.match(pattern, step.text)]:
            for set_up in pending_setup.pop(pattern):
                set_up(runner)
        if get_step_key(step) not in (*SKIPPED_STEPS, *excluded_steps):
            runner.run_step(step)


class StepRunner:
    """The shell session of a reader of the manual.

    In a command, `/` and `~` stand for `root`. `python3` and `pip` belong to `environment`.
    """

    def __init__(self, root):
        self.root = root
        self.environment = VirtualEnvironment(root / "environment")
        self.output = ""
        """The output of the current block of commands."""
        bin_directory = self.environment.python.parent
        pip = shlex.join([sys.executable, "-m", "pip", "--python", str(self.environment.python)])
        write_files(bin_directory, {"pip": f'#!/bin/sh\nexec {pip} "$@" --no-deps --no-compile\n'})
        (bin_directory / "pip").chmod(0o755)
        search_path = [str(bin_directory), sysconfig.get_path("scripts"), os.environ["PATH"]]
        self._env = {**os.environ, "PATH": os.pathsep.join(search_path)}
        self.change_directory("start")

    def change_directory(self, name):
        """Make the directory `name` below `root` the working directory, creating it if needed."""
        self.working_directory = self.root / name
        self.working_directory.mkdir(exist_ok=True)

    def run_step(self, step):
        match step.kind:
            case StepKind.COMMAND:
                self.run_command(step.text)
            case StepKind.OUTPUT:
                self._assert_output(step.text)
            case StepKind.FILE:
                _comment_marker, path, *_ = step.text.split()
                write_files(self.working_directory, {path: step.text})
            case StepKind.RULES:
                self._apply_rules(step.text)
            case StepKind.PROGRAM:
                self.output = self._run_process([sys.executable, "-c", step.text]).stdout

    def run_command(self, command_line):
        """Run `command_line`. It must exit with 0, or with N if it has the comment `# exits N`."""
        exit_code_match = re.search(r"# exits (\d)", command_line)
        extra_env = {}
        if "vpatch cache" in command_line:
            # It may clear the cache, which the other tests and the developer share.
            extra_env["VPATCH_CACHE"] = str(self.root / "cache")
        script = re.sub(r"(?<= )~?/(?=\w)", f"{shlex.quote(str(self.root))}/", command_line)
        process = self._run_process(
            ["sh", "-c", script],
            expected_exit_code=int(exit_code_match[1]) if exit_code_match else 0,
            extra_env=extra_env,
        )
        self.output += process.stdout
        if script.startswith("vpatch diff"):  # for other commands, stderr has only progress
            self.output += process.stderr

    def _apply_rules(self, rules):
        write_set(self.root / "examples", "example", for_="vllm", files={"rules.py": rules})
        for version in _RULE_EXAMPLE_VERSIONS:
            self.run_command(f"vpatch diff --patches ~/examples --vllm {version}")

    def _assert_output(self, expected_output):
        """Assert that the output matches `expected_output`, ignoring the amount of whitespace.

        With a line `...`, which matches any lines, `expected_output` describes the whole output.
        Without one, it is a subsequence of the output's lines.
        """
        expected_lines = _normalize_lines(expected_output)
        any_lines = r"(?:.*\n)*?"
        line_patterns = [
            any_lines if line == "..." else re.escape(line) + "\n" for line in expected_lines
        ]
        if "..." in expected_lines:
            pattern = "".join(line_patterns)
        else:
            pattern = any_lines + any_lines.join(line_patterns) + any_lines
        actual_output = "".join(f"{line}\n" for line in _normalize_lines(self.output))
        assert re.fullmatch(pattern, actual_output), (
            f"The page shows:\n{expected_output}\nThe output was:\n{self.output}"
        )

    def _run_process(self, command, expected_exit_code=0, extra_env=frozendict()):
        process = subprocess.run(
            command,
            cwd=self.working_directory,
            env={**self._env, **extra_env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        transcript = f"{command[-1]}\n{process.stdout}{process.stderr}"
        assert process.returncode == expected_exit_code, (
            f"Exit code {process.returncode}: {transcript}"
        )
        print(transcript)  # noqa: T201 (pytest shows it if a later step fails)
        return process


def _normalize_lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]
