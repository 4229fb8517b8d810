"""Patching the distributions that are installed for an interpreter."""

import json
import os
import shutil
import subprocess
import sys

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
    run_git,
    run_vpatch,
    take_snapshot,
    write_files,
    write_set,
)

import patcher
from patcher.diagnostics.codes import deploy as codes
from patcher.diagnostics.codes.engine import SET_HAS_CONFLICT
from patcher.targets import tree as tree_module

PLUGIN_RULE = '@rule("plugin/__init__.py")\ndef add(file): file.append("x = 1")'


@pytest.fixture(autouse=True)
def user_set(patches):
    return write_set(patches, "mine", MULTI_FILE_RULES)


@pytest.fixture
def wheel(work):
    return make_wheel(work / "wheels")


@pytest.fixture
def env(work, wheel):
    environment = VirtualEnvironment(work / "env")
    environment.install(wheel)
    return environment


def apply_sets(env, *names, stated=None):
    return patcher.apply(patcher.Installation(env.python, stated), patcher.select_sets(names))


def get_status(env, *expected):
    return patcher.status(patcher.Installation(env.python), expected)


def revert_sets(env):
    return patcher.revert(patcher.Installation(env.python))


def snapshot_sources(env):
    """Return a snapshot of site-packages without bytecode."""
    return {
        path: state for path, state in take_snapshot(env.site).items() if "__pycache__" not in path
    }


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_installation_apply_reapply_revert_and_uninstall_keep_record_accurate(
    work, patches, wheel, installer
):
    env = VirtualEnvironment(work / "env", installer)
    empty_site = snapshot_sources(env)
    env.install(wheel)
    assert env.evaluate("demo.other", "demo.other.LIMIT") == "1"
    unpatched, old_stat = snapshot_sources(env), (env.site / "demo/other.py").stat()

    assert apply_sets(env).written
    # With the old modification time, Python would accept stale bytecode.
    os.utime(env.site / "demo/other.py", ns=(old_stat.st_atime_ns, old_stat.st_mtime_ns))
    assert env.evaluate("demo.other", "demo.other.LIMIT") == "2"
    env.assert_record_is_accurate()
    patched = take_snapshot(env.site)
    assert (apply_sets(env).written, get_status(env).problems) == (False, [])
    assert take_snapshot(env.site) == patched

    write_set(patches, "mine", LOGGING_RULES.replace("print", "repr"))
    apply_sets(env)
    assert "print" not in (env.site / CORE_PATH).read_text()
    assert not (env.site / "demo/extra").exists()
    env.assert_record_is_accurate()
    assert revert_sets(env).written
    assert (snapshot_sources(env), get_status(env).problems) == (unpatched, [])

    write_set(patches, "mine", MULTI_FILE_RULES)
    apply_sets(env)
    env.evaluate("demo.extra.new", "1")
    env.uninstall()
    assert snapshot_sources(env) == empty_site


def test_commands_with_python_option_use_installation(env):
    python_option = "--python", env.root
    assert "+    print(task)" in run_vpatch("diff", *python_option).stdout
    applied = json.loads(run_vpatch("apply", *python_option, "--json").stdout)
    assert (applied["upstream"], applied["version"], applied["tree"]) == (
        "demo",
        "1.0",
        str(env.site),
    )
    assert (
        json.loads(run_vpatch("status", *python_option, "--json").stdout)["sets"] == applied["sets"]
    )
    assert run_vpatch("status", "other", *python_option).returncode == 1
    assert run_vpatch("revert", *python_option).stdout.startswith("Reverted mine in ")
    assert run_vpatch("status", *python_option).stdout.endswith("holds no patch set.\n")


@pytest.mark.parametrize("link_mode", ["hardlink", "symlink"])
def test_apply_to_linked_files_leaves_uv_cache_and_other_environments_unchanged(
    work, wheel, link_mode
):
    env, other = VirtualEnvironment(work / "one"), VirtualEnvironment(work / "two")
    for environment in (env, other):
        environment.install(f"--link-mode={link_mode}", wheel)
    assert (env.site / CORE_PATH).samefile(other.site / CORE_PATH)
    before = take_snapshot(other.site), take_snapshot(work / "uv-cache")
    apply_sets(env)
    assert "print(task)" in (env.site / CORE_PATH).read_text()
    assert (take_snapshot(other.site), take_snapshot(work / "uv-cache")) == before
    env.assert_record_is_accurate()


def test_installation_commands_import_neither_package_nor_working_directory(work):
    import_detector = "open(__file__ + '.ran', 'w')\n"
    env = VirtualEnvironment(work / "env")
    env.install(make_wheel(work, {**PACKAGE_FILES, "demo/__init__.py": import_detector}))
    write_files(work, {"json.py": import_detector, "demo/__init__.py": import_detector})
    (env.site / "noisy.pth").write_text("import sys; print('Hello', end='')\n")
    assert apply_sets(env).written and not get_status(env).problems and revert_sets(env).written
    assert not list(work.rglob("*.ran"))


def test_edit_of_installed_file_is_reported_and_kept(env):
    apply_sets(env)
    (env.site / CORE_PATH).write_text("mine = 1\n")
    edited = take_snapshot(env.site)
    assert get_status(env).diagnostics == [codes.FILE_MODIFIED.create(path=CORE_PATH)]
    for command in (apply_sets, revert_sets):
        with pytest.raises(patcher.NeedsPersonError, match="someone edited"):
            command(env)
    assert take_snapshot(env.site) == edited


def test_status_after_reinstall_reports_removed_patch(env, wheel):
    apply_sets(env)
    env.install("--reinstall", wheel)
    assert list_problem_codes(get_status(env)) == [codes.PATCH_REMOVED]
    revert_sets(env)
    assert not get_status(env).problems
    assert get_status(env, "mine").diagnostics == [codes.SET_NOT_APPLIED.create(set_name="mine")]


def test_status_after_install_over_patch_reports_it_until_reapplied(work, wheel):
    env = VirtualEnvironment(work / "env", "pip")
    env.install(wheel)
    apply_sets(env)
    env.install("--ignore-installed", wheel)
    assert codes.PATCH_OVERWRITTEN.create(distribution="demo") in get_status(env).diagnostics
    assert apply_sets(env).written and not get_status(env).problems
    env.assert_record_is_accurate()


def test_shadowed_package_is_reported_and_not_patched(work, env, monkeypatch):
    apply_sets(env)
    monkeypatch.setenv("PYTHONPATH", str(write_files(work / "copy", PACKAGE_FILES)))
    assert f"imports demo from {work}/copy/demo" in get_status(env).problems[0]
    with pytest.raises(patcher.NeedsPersonError, match="imports demo from"):
        apply_sets(env)


def test_apply_with_syntax_unsupported_by_interpreter_is_rejected(env, patches):
    """A `.pth` file replaces `compile` with one that rejects `:=`, as an older Python would."""
    older_compile = (
        "lambda text, name, *a, c=compile, **k: c(text.replace(b':=', b'?'), name, *a, **k)"
    )
    (env.site / "older.pth").write_text(
        f"import json, builtins; builtins.compile = {older_compile}\n"
    )
    write_set(patches, "mine", LOGGING_RULES.replace("print(task)", "print(t := task)"))
    with pytest.raises(patcher.NeedsPersonError, match=f"cannot compile the patched {CORE_PATH}"):
        apply_sets(env)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_apply_to_editable_install_patches_its_checkout(work, patches, installer, monkeypatch):
    upstream = write_files(work / "upstream", PROJECT_FILES)
    for command in (["init"], ["add", "."], ["commit", "-m", "One"], ["tag", "v1.0"]):
        run_git(upstream, *command)
    run_git(work, "clone", "--depth=1", "--branch=v1.0", upstream.as_uri(), "my clone")
    clone, env = work / "my clone", VirtualEnvironment(work / "env", installer)
    monkeypatch.setenv("DEMO_DEVICE", "+empty")
    env.install("--no-build-isolation", "-e", clone)
    site_snapshot = snapshot_sources(env)

    report = apply_sets(env)
    assert (report.tree, report.version) == (str(clone), "1.0")
    assert list_note_codes(get_status(env)) == [codes.EDITABLE_INSTALL]
    assert env.evaluate("demo.other", "demo.other.LIMIT") == "2"
    tree_report = patcher.apply(patcher.Tree(clone), patcher.select_sets())
    assert not tree_report.written and "SETUPTOOLS_SCM_PRETEND_VERSION=1.0" in tree_report.notes[0]
    revert_sets(env)
    assert (run_git(clone, "diff", "HEAD"), snapshot_sources(env)) == ("", site_snapshot)

    run_git(clone, "tag", "-d", "v1.0")
    assert apply_sets(env, stated="demo==3").version == "3"
    assert get_status(env).diagnostics[1] == codes.EDITABLE_VERSION_MISMATCH.create(
        distribution="demo", installed_version="1.0+empty", version="3"
    )
    revert_sets(env)
    assert apply_sets(env).version == "1.0+empty"
    write_diff_set(patches, "kernel", KERNEL_DIFF)
    monkeypatch.setenv(
        "PIP_FIND_LINKS",
        str(write_files(work, {"demo-1.0.tar.gz": build_sdist_bytes(files=PROJECT_FILES)})),
    )
    with pytest.raises(patcher.NeedsPersonError, match="--from-source"):
        apply_sets(env)


def test_apply_to_setup_py_develop_install_patches_its_sources(work):
    env, metadata = VirtualEnvironment(work / "env"), "Name: demo\nVersion: 1.0\n"
    write_files(
        work / "sources", {**PACKAGE_FILES, "setup.py": "", "demo.egg-info/PKG-INFO": metadata}
    )
    (env.site / "easy-install.pth").write_text(f"{work}/sources\n")
    assert apply_sets(env).tree == f"{work}/sources"


@pytest.fixture
def plugin_set(work, env, patches):
    env.install(make_wheel(work, {"plugin/__init__.py": "y = 2\n"}, name="plugin"))
    return write_set(patches, "plug", PLUGIN_RULE, for_="plugin")


def test_apply_patches_every_distribution_that_sets_name(env, patches, plugin_set):
    report = apply_sets(env)
    assert {result.name: result.status for result in report.sets} == {"mine": "applied"}
    assert [
        (other_report.upstream, other_report.sets[0].name, other_report.written)
        for other_report in report.others
    ] == [("plugin", "plug", True)]
    (env.site / "plugin/__init__.py").unlink()
    assert get_status(env).problems == [
        f"plugin: {codes.FILE_MISSING.create(path='plugin/__init__.py')}"
    ]
    revert_sets(env)
    assert apply_sets(env, stated="plugin").others == []
    assert get_status(env).upstream == "plugin"


@pytest.mark.parametrize("has_other_set", [True, False])
def test_apply_fails_for_user_set_of_uninstalled_distribution(env, patches, has_other_set):
    write_set(patches, "typo" if has_other_set else "mine", for_="dmeo")
    unpatched = snapshot_sources(env)
    assert_refused(
        run_vpatch("apply", "--python", env.python), 1, "has no dmeo installed", "'demo'"
    )
    assert snapshot_sources(env) == unpatched


def test_apply_skips_other_distributions_when_one_is_named(env, patches):
    write_set(patches, "absent", PLUGIN_RULE, for_="other")
    report = apply_sets(env, stated="demo")
    assert {result.name: result.status for result in report.sets} == {
        "mine": "applied",
        "absent": "unsupported",
    }
    assert report.written


def test_status_fails_for_unpatched_distribution_with_user_sets(env, work, patches):
    def run_status(*options):
        return run_vpatch("status", "--python", env.python, *options)

    assert run_status().returncode == 1
    assert "none of your sets for demo is applied (mine)" in run_status().stdout
    moved = patches.rename(work / "moved")
    assert run_status().returncode == 0
    assert run_status("--patches", moved).returncode == 1
    assert run_vpatch("apply", "--python", env.python, "--patches", moved).returncode == 0
    assert run_status("--patches", moved).returncode == 0


def test_apply_with_stale_set_on_other_distribution_is_rejected(env, patches, plugin_set):
    apply_sets(env)
    write_set(patches, "plug", PLUGIN_RULE.replace("plugin/", "demo/"))
    with pytest.raises(
        patcher.NeedsPersonError, match="plugin is patched with an old version of plug"
    ):
        apply_sets(env)


def test_apply_to_several_distributions_is_atomic(env, patches, plugin_set, monkeypatch):
    unpatched, commit_edits = snapshot_sources(env), tree_module.commit_edits

    def fail_for_plugin(root, edits, *arguments, **options):
        if "plugin/__init__.py" in edits:
            raise OSError("full")
        return commit_edits(root, edits, *arguments, **options)

    monkeypatch.setattr(tree_module, "commit_edits", fail_for_plugin)
    with pytest.raises(OSError, match="full"):
        apply_sets(env)
    write_set(patches, "plug", PLUGIN_RULE.replace("x = 1", "x = nope"), for_="plugin")
    report = apply_sets(env)
    assert list_problem_codes(report) == [SET_HAS_CONFLICT]
    assert report.problems[0].startswith("plugin: plug ")
    assert (snapshot_sources(env), get_status(env).problems) == (unpatched, [])


def test_revert_after_killed_write_restores_files(env):
    script = """if True:
        import os, sys, patcher
        def kill(event, arguments):
            if event == "os.rename" and str(arguments[1]).endswith("RECORD"):
                os._exit(9)
        sys.addaudithook(kill)
        patcher.apply(patcher.Installation(sys.argv[1]), patcher.select_sets())
    """
    unpatched = snapshot_sources(env)
    assert subprocess.run([sys.executable, "-c", script, env.python]).returncode == 9
    assert list_problem_codes(get_status(env))[0] == codes.WRITE_INTERRUPTED
    revert_sets(env)
    assert snapshot_sources(env) == unpatched


def test_apply_omits_files_outside_package(env, patches):
    diff = make_new_file_diff("tests/test_new.py", "x = 1") + make_new_file_diff(
        "demo/table.json", "{}"
    )
    write_diff_set(patches, "extra", diff)
    (result,) = apply_sets(env, "extra").sets
    assert [file.path for file in result.files] == ["demo/table.json"]
    assert result.diagnostics == [codes.FILES_OUTSIDE_PACKAGE.create(paths=["tests/test_new.py"])]
    assert not (env.site / "tests").exists()


@pytest.mark.parametrize(
    "diff",
    [
        KERNEL_DIFF,
        KERNEL_DIFF.replace("csrc/k.c", "setup.py"),
        KERNEL_DIFF.replace("csrc/k.c", "requirements/common.txt"),
        make_new_file_diff("csrc/new.cu", "int x;"),
        make_new_file_diff("second/__init__.py", "x = 1"),
        make_new_file_diff("helper.py", "x = 1")
        + make_new_file_diff("demo/new.py", "import helper"),
    ],
)
def test_apply_with_change_that_requires_build_is_rejected(env, patches, diff):
    write_diff_set(patches, "kernel", diff)
    unpatched = take_snapshot(env.site)
    with pytest.raises(patcher.NeedsPersonError, match=r"kernel changes .* build --from-source"):
        apply_sets(env)
    assert take_snapshot(env.site) == unpatched


def test_apply_to_installation_uses_bundled_sets_only_on_request(env, patches):
    assert {"mine", "recompute-forwarding"} <= {
        patch_set.name for patch_set in patcher.select_sets(bundled=True).sets
    }
    shutil.rmtree(patches)
    assert_refused(
        run_vpatch("apply", "--python", env.python), 2, "contains no patch sets", "--bundled"
    )
    assert_refused(run_vpatch("apply", "--python", env.python, "--bundled"), 2, "has no vllm")


def test_apply_to_invalid_installation_is_rejected(work, env):
    def assert_rejected(message, python=env.python, stated=None):
        with pytest.raises(patcher.BadInputError, match=message):
            patcher.apply(patcher.Installation(python, stated), patcher.select_sets())

    assert_rejected("There is no Python", work / "nope")
    assert_rejected("does not run as a Python", "true")
    assert_rejected("has demo 1.0, not demo==2", stated="demo==2")
    shutil.copytree(env.site / "demo-1.0.dist-info", env.site / "demo-2.0.dist-info")
    assert_rejected("is installed together with demo-2.0.dist-info")
    shutil.rmtree(env.site / "demo-2.0.dist-info")
    (env.site / "demo-1.0.dist-info/RECORD").unlink()
    assert_rejected("has no readable RECORD")
