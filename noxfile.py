"""`nox` runs lint, types, tests and ascend. `nox --list` shows the rest."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import nox

nox.options.sessions = ["lint", "types", "tests", "ascend"]
nox.options.default_venv_backend = "venv"
nox.options.reuse_existing_virtualenvs = True
nox.options.allow_parallel = True


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and check the import contracts."""
    session.install("ruff", "import-linter")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", env={"PYTHONPATH": "."})


@nox.session
def types(session: nox.Session) -> None:
    """Run strict mypy on the source."""
    session.install("-e", ".", "mypy", "nox")
    session.run("mypy")
    kernels = [str(file) for file in sorted(Path("kernels").glob("*/*.py"))]
    session.run("mypy", "--python-version=3.10", *kernels)
    # Each set has a rules.py, and mypy takes one module of a name at a time.
    for set_directory in sorted(path.parent for path in Path("patches").glob("*/patch.toml")):
        session.run("mypy", *map(str, sorted(set_directory.glob("rules*.py"))))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests, including each set's checks on real vLLM. Arguments go to pytest."""
    session.install("-e", ".[test]")
    # With PYTHONDONTWRITEBYTECODE, each of thousands of subprocesses would compile the source.
    session.run("python", "-m", "compileall", "-q", "vpatch", "compat_matrix", "patcher")
    session.run("pytest", "--numprocesses=2", "--dist=worksteal", *session.posargs)


@nox.session
def ascend(session: nox.Session) -> None:
    """Compile the Triton kernel with the stages of triton-ascend that need no CANN."""
    python = _provide_environment(session, "triton-ascend", "pytest", "triton-ascend==3.6.0.post4")
    suite = "tests/real/ascend_compiler_suite.py"
    session.run(python, "-m", "pytest", "--noconftest", suite, external=True)


@nox.session
def generation(session: nox.Session) -> None:
    """Compare a small real model's output on the CPU with and without the sets."""
    session.install("-e", ".[test]")
    session.run("pytest", "-s", "tests/real/generation_suite.py", *session.posargs)


@nox.session
def upstream(session: nox.Session) -> None:
    """Compare vLLM's own scheduler tests with and without the sets."""
    session.install("-e", ".[test]")
    session.run("pytest", "-s", "tests/real/upstream_suite.py", *session.posargs)


@nox.session
def manual(session: nox.Session) -> None:
    """Run the manual's slow examples: installs, whole wheels and wide matrices."""
    session.install("-e", ".[test]")
    session.run("pytest", "tests/real/manual_suite.py", *session.posargs)


@nox.session
@nox.parametrize("suite", ["interruption", "fuzzing", "merging"])
def exhaustive(session: nox.Session, suite: str) -> None:
    """Run in full what the tests sample: fault injection, fuzzing, or merges of real files."""
    session.install("-e", ".[test]")
    session.run("pytest", f"tests/real/{suite}_suite.py", *session.posargs)


@nox.session
def code_table(session: nox.Session) -> None:
    """Regenerate the table in docs/diagnostics.md from the catalog of diagnostic codes."""
    session.install("-e", ".")
    session.run("python", "tests/helpers/code_table.py")


@nox.session
def bench(session: nox.Session) -> None:
    """Benchmark the commands in a regular, non-editable installation."""
    session.install(".", "wheel", "pyright[nodejs]")
    for name in ("apply", "commands", "audit"):
        session.run("python", f"benchmarks/{name}.py", *session.posargs)
    for name in ("scaling", "merge", "wheels"):
        session.run("python", f"benchmarks/{name}.py")


# The steps of .github/workflows/matrix.yml. They run on the sets in nox's working directory.


@nox.session
def matrix_plan(session: nox.Session) -> None:
    """Pin the releases in MATRIX_UPSTREAMS, so that every shard tests the same versions."""
    upstreams = _repeat_option("--upstream", _read_env_lines("MATRIX_UPSTREAMS"))
    plan = _run_matrix(session, "--plan", "--json", *upstreams, silent=True)
    releases = json.loads(plan)["releases"]
    count = max(1, min(len(releases), int(os.environ.get("MATRIX_SHARDS") or 1)))
    shards = [f"{number}/{count}" for number in range(1, count + 1)]
    _append_to_env_file(
        "GITHUB_OUTPUT", f"releases={json.dumps(releases)}\nshards={json.dumps(shards)}\n"
    )


@nox.session
def matrix_shard(session: nox.Session) -> None:
    """Run MATRIX_SHARD of the MATRIX_RELEASES. Failing cells are left to `matrix_report`."""
    shard, releases = os.environ["MATRIX_SHARD"], json.loads(os.environ["MATRIX_RELEASES"])
    options = [f"--shard={shard}", *_repeat_option("--level", _read_env_lines("MATRIX_LEVELS"))]
    _run_matrix_part(
        session, shard.replace("/", "-of-"), *options, *_repeat_option("--upstream", releases)
    )


@nox.session
def matrix_device(session: nox.Session) -> None:
    """Run the kernels on this machine's NPU, with its own python3."""
    python = shutil.which("python3") or session.error("There is no python3 on the PATH.")
    upstreams = _read_env_lines("MATRIX_UPSTREAMS") or session.error("Name the device's releases.")
    options = ["--level=device", f"--device-python={python}", "--jobs=1"]
    results = _run_matrix_part(
        session, "device", *options, *_repeat_option("--upstream", upstreams)
    )
    cells = json.loads(results.read_bytes())["cells"]
    if not any(cell["level"] == "device" and cell["log"] for cell in cells):
        session.error(f"Nothing ran on an NPU. {results} says why.")


@nox.session
def matrix_report(session: nox.Session) -> None:
    """Merge the shards' results. Fail on a regression from the previous results.json."""
    output_directory = Path(session.invoked_from, "build/matrix")
    options = [f"--merge={output_directory / 'parts'}", "--only-regressions"]
    previous_results = output_directory / "results.json"
    if previous_results.exists():
        baseline = previous_results.replace(output_directory / "baseline.json")
        options.append(f"--baseline={baseline}")
    try:
        _run_matrix(session, *options)
    finally:
        if (output_directory / "summary.md").exists():
            _append_to_env_file(
                "GITHUB_STEP_SUMMARY", (output_directory / "summary.md").read_text("utf-8")
            )


def _provide_environment(session: nox.Session, family: str, *requirements: str) -> str:
    """Return the interpreter of a check environment, whose Python has wheels of `requirements`."""
    session.install("-e", ".")
    command = "python", "-m", "compat_matrix.environment.venvs", family, *requirements
    return str(session.run(*command, silent=True, stderr=sys.stderr)).strip()


def _run_matrix(session: nox.Session, *arguments: str, **options: Any) -> Any:
    session.install(".")
    patches, sets = (
        _repeat_option("--patches", _read_env_lines("MATRIX_PATCHES")),
        _read_env_lines("MATRIX_SETS"),
    )
    with session.chdir(session.invoked_from):
        command = ["vpatch", "matrix", *arguments, *patches, "--", *sets]
        return session.run(*command, stderr=sys.stderr, **options)


def _run_matrix_part(session: nox.Session, name: str, *arguments: str) -> Path:
    results = Path(session.invoked_from, "build/matrix/parts", name, "results.json")
    _run_matrix(session, f"--out={results.parent}", *arguments, success_codes=[0, 1])
    return results


def _read_env_lines(variable: str) -> list[str]:
    return [line.strip() for line in os.environ.get(variable, "").splitlines() if line.strip()]


def _repeat_option(option: str, values: list[str]) -> list[str]:
    return [f"{option}={value}" for value in values]


def _append_to_env_file(variable: str, text: str) -> None:
    with Path(os.environ.get(variable, "/dev/stdout")).open("a", encoding="utf-8") as file:
        file.write(text)
