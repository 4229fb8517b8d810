"""`build_wheel`: patched wheels, from a prebuilt wheel and from source."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers.demo_package import (
    KERNEL_DIFF,
    PACKAGE_FILES,
    PROJECT_FILES,
    VirtualEnvironment,
    make_new_file_diff,
    make_wheel,
    write_diff_set,
)
from helpers.report_codes import list_note_codes, list_problem_codes
from helpers.support import (
    CORE_PATH,
    LOGGING_RULES,
    MULTI_FILE_RULES,
    assert_refused,
    build_sdist_bytes,
    run_vpatch,
    take_snapshot,
    write_files,
    write_set,
)
from packaging.version import Version

import patcher
from patcher.diagnostics.codes import deploy as codes
from patcher.diagnostics.codes.engine import SET_HAS_CONFLICT

LIBRARY_FILES = {"demo/_C.abi3.so": bytes(range(256)) * 9000}


@pytest.fixture(autouse=True)
def user_set(patches):
    return write_set(patches, "mine", MULTI_FILE_RULES)


def build_with_sets(upstream, *names, **options):
    return patcher.build_wheel(upstream, patcher.select_sets(names), **options)


def read_wheel_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_built_wheel_installs_and_uninstalls_cleanly(work, installer):
    script_files = {"demo-1.0+cpu.data/scripts/tool": "#!/bin/sh\n"}
    report = build_with_sets(
        make_wheel(work, {**PACKAGE_FILES, **LIBRARY_FILES, **script_files}, version="1.0+cpu")
    )
    env = VirtualEnvironment(work / "env", installer)
    env.install(report.wheel)
    env.assert_record_is_accurate()
    version = Version(env.evaluate("importlib.metadata as m", "m.version('demo')"))
    assert (version.public, version.local.split(".")[:2]) == ("1.0", ["cpu", "vpatch"])
    assert env.evaluate("demo.other", "demo.__version__, demo.other.LIMIT") == "1.0 2"
    assert (env.site / "demo/_C.abi3.so").read_bytes() == LIBRARY_FILES["demo/_C.abi3.so"]
    assert (env.root / "bin/tool").exists()

    installation = patcher.Installation(env.python)
    status = patcher.status(installation)
    assert (status.sets, status.problems, status.notes) == (report.sets, [], [])
    assert not patcher.apply(installation, patcher.select_sets()).written
    env.uninstall()
    assert {path for path in take_snapshot(env.root) if "demo" in path or "tool" in path} == set()


def test_revert_of_installed_patched_wheel_restores_files(work):
    env = VirtualEnvironment(work / "env")
    env.install(build_with_sets(make_wheel(work)).wheel)
    report = patcher.revert(patcher.Installation(env.python))
    assert (env.site / CORE_PATH).read_text() == PACKAGE_FILES[CORE_PATH]
    assert list_note_codes(report) == [codes.STALE_WHEEL_VERSION]
    env.assert_record_is_accurate()


def test_build_is_reproducible_and_version_depends_on_sets(work, patches):
    upstream = make_wheel(work)
    first_wheel = Path(build_with_sets(upstream).wheel)
    assert not build_with_sets(upstream).written
    shutil.copytree(patches, work / "elsewhere/patches")
    other_env = {"TZ": "Asia/Tokyo", "PATH": "", "VPATCH_CACHE": str(work / "cache")}
    process = run_vpatch(
        "build", "--wheel", upstream, "--json", cwd=work / "elsewhere", env=other_env, umask=0o77
    )
    second_wheel = Path(json.loads(process.stdout)["wheel"])
    assert (second_wheel.name, second_wheel.read_bytes()) == (
        first_wheel.name,
        first_wheel.read_bytes(),
    )
    assert {entry.date_time[0] for entry in zipfile.ZipFile(first_wheel).infolist()} == {1980}
    write_set(patches, "mine", LOGGING_RULES)
    assert Path(build_with_sets(upstream).wheel).name != first_wheel.name


def test_build_supports_deletions_modes_and_purelib_directory(work, patches):
    files = {f"demo-1.0.data/purelib/{path}": text for path, text in PACKAGE_FILES.items()}
    deletion_diff = "--- a/demo/other.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-LIMIT = 1\n"
    mode_diff = f"diff --git a/{CORE_PATH} b/{CORE_PATH}\nold mode 100644\nnew mode 100755\n"
    write_diff_set(patches, "odd", deletion_diff + mode_diff)
    env = VirtualEnvironment(work / "env")
    env.install(build_with_sets(make_wheel(work, files), "odd").wheel)
    assert not (env.site / "demo/other.py").exists()
    assert (env.site / CORE_PATH).stat().st_mode & 0o100
    env.assert_record_is_accurate()


def test_build_selects_index_wheel_for_platform(work, index):
    for tag in ("py3-none-any", "cp38-abi3-linux_s390x", "cp27-cp27m-linux_s390x"):
        wheel = make_wheel(work, tag=tag)
        index.publish(wheel.name, wheel.read_bytes())
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    index.publish("demo-2.0.tar.gz", build_sdist_bytes("2.0"))
    assert build_with_sets("demo==1.0").wheel.endswith("-py3-none-any.whl")
    assert build_with_sets("demo==1.0", platform="s390x").wheel.endswith(
        "-cp38-abi3-linux_s390x.whl"
    )
    assert_refused(
        run_vpatch("build", "--upstream", "demo"), 2, "no wheel of demo 2.0", "--from-source"
    )
    index.status = 500
    assert not build_with_sets("demo==1.0").written


def test_build_with_corrupt_download_does_not_cache_it(work, index):
    wheel = make_wheel(work)
    index.publish(wheel.name, wheel.read_bytes())
    index.files[wheel.name] += b"x"
    with pytest.raises(patcher.EnvironmentFailedError, match="corrupt"):
        build_with_sets("demo==1.0")
    index.files[wheel.name] = wheel.read_bytes()
    assert build_with_sets("demo==1.0").written


def test_build_with_invalid_wheel_is_rejected(work):
    def assert_rejected(message, upstream):
        with pytest.raises(patcher.BadInputError, match=message):
            build_with_sets(upstream, out=work / "none")

    wheel = make_wheel(work)
    assert_rejected("is already patched", Path(build_with_sets(wheel).wheel))
    assert_rejected("is demo 1.0, not other", f"other @ {wheel.as_uri()}")
    assert_rejected("has the version 1.0", shutil.copy(wheel, work / "demo-2.0-py3-none-any.whl"))
    assert_rejected("not a valid wheel", shutil.copy(wheel, work / "demo.whl"))
    assert_rejected("There is no file", work / "nope.whl")
    assert_rejected(
        "does not match its hash",
        make_wheel(
            work,
            {**PACKAGE_FILES, **LIBRARY_FILES},
            tampered_files=dict.fromkeys(LIBRARY_FILES, b""),
        ),
    )
    assert_rejected("is outside the tree", make_wheel(work, {**PACKAGE_FILES, "../x.py": ""}))
    wheel.write_bytes(wheel.read_bytes()[:-99])
    assert_rejected("not a valid wheel", wheel)
    assert not list(work.glob("none/*"))


def test_build_with_conflict_or_build_input_writes_no_wheel(work, patches):
    wheel = make_wheel(work, {**PACKAGE_FILES, "demo/other.cpython-311-x86_64-linux-gnu.so": b""})
    assert_refused(run_vpatch("build", "--wheel", wheel), 1, "demo/other.py", "--from-source")
    write_set(patches, "mine", LOGGING_RULES.replace("return $_", "gone()"))
    assert list_problem_codes(build_with_sets(wheel)) == [SET_HAS_CONFLICT]
    shutil.rmtree(patches)
    assert_refused(run_vpatch("build", "--wheel", wheel), 2, "--bundled")
    assert not (work / "dist").exists()


def test_build_from_source_includes_compiled_changes(work, patches, index, monkeypatch):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes(files=PROJECT_FILES))
    wheel = make_wheel(work)
    index.publish(wheel.name, wheel.read_bytes())
    write_diff_set(patches, "kernel", KERNEL_DIFF + make_new_file_diff("demo/table.json", "{}"))
    with pytest.raises(patcher.NeedsPersonError, match=r"csrc/k\.c.*--from-source"):
        build_with_sets("demo==1.0")

    env = VirtualEnvironment(work / "env")
    monkeypatch.setenv("DEMO_DEVICE", "+empty")
    report = build_with_sets("demo==1.0", from_source=True, python=env.python)
    assert Path(report.wheel).name.startswith("demo-1.0+empty.vpatch.")
    files = read_wheel_files(report.wheel)
    assert (files["demo/_C.so"], files["demo/table.json"]) == (b"INT TWO;\n", b"{}\n")
    assert b"print(task)" in files[CORE_PATH] and "csrc/k.c" not in files
    assert not build_with_sets("demo==1.0", from_source=True, build_isolation=False).written

    env.install(report.wheel)
    env.assert_record_is_accurate()
    assert not patcher.status(patcher.Installation(env.python), ["kernel", "mine"]).problems
    with pytest.raises(patcher.NeedsPersonError, match=r"built from a patched csrc/k\.c"):
        patcher.revert(patcher.Installation(env.python))


def test_build_from_source_that_fails_or_drops_patch_writes_no_wheel(work, monkeypatch):
    tree = patcher.Tree(write_files(work / "tree", PROJECT_FILES), "demo==1.0")
    monkeypatch.setenv("DEMO_GENERATES", "1")
    with pytest.raises(patcher.NeedsPersonError, match=f"generates {CORE_PATH}"):
        build_with_sets(tree, from_source=True, build_isolation=False)
    write_set(
        work / "patches", "mine", '@rule("second/__init__.py")\ndef add(f): f.create("x = 1")'
    )
    with pytest.raises(patcher.NeedsPersonError, match="omits second/"):
        build_with_sets(tree, from_source=True, build_isolation=False)
    (tree.root / "csrc/k.c").unlink()
    with pytest.raises(patcher.EnvironmentFailedError, match="The full log is"):
        build_with_sets(tree, from_source=True, build_isolation=False)
    assert not (work / "dist").exists()
