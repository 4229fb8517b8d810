"""`build_wheel` selects the same wheel from an index as pip does."""

import html
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.demo_package import make_wheel
from helpers.support import build_sdist_bytes, write_set

import patcher

CURRENT_TAG = "cp{0}{1}-cp{0}{1}-linux_".format(*sys.version_info) + platform.machine()
OLDER_TAG = CURRENT_TAG.replace("cp{}{}".format(*sys.version_info), "cp311")


@pytest.fixture
def publish_wheel(index, work, patches):
    write_set(patches, "mine")

    def publish(version, tag="py3-none-any", requires_python=">=3", attributes=None):
        wheel = make_wheel(
            work / "wheels", version=version, tag=tag, requires_python=requires_python
        )
        if attributes is None:
            attributes = f'data-requires-python="{html.escape(requires_python)}"'
        index.publish(wheel.name, wheel.read_bytes(), attributes)

    return publish


def get_source_wheel_name(upstream, **options):
    """Build a patched wheel, and return the file name of the wheel that it was made from."""
    name = Path(patcher.build_wheel(upstream, patcher.select_sets(), **options).wheel).name
    project, version, tags = name.split("-", 2)
    return f"{project}-{version.partition('vpatch')[0][:-1]}-{tags}"


SELECTION_CASES = {
    "local version": ("demo==2.0", [{"version": "2.0"}, {"version": "2.0+cpu"}]),
    "named local version": ("demo==2.0+cpu", [{"version": "2.0+rocm"}, {"version": "2.0+cpu"}]),
    "local version for another Python": (
        "demo==2.0",
        [{"version": "2.0"}, {"version": "2.0+cpu", "tag": OLDER_TAG}],
    ),
    "Requires-Python": (
        "demo",
        [{"version": "1.0"}, {"version": "2.0", "requires_python": "<3.12"}],
    ),
    "Requires-Python in the wheel alone": (
        "demo",
        [{"version": "1.0"}, {"version": "2.0", "requires_python": "<3.12", "attributes": ""}],
    ),
    "newest for another platform": (
        "demo",
        [{"version": "1.0"}, {"version": "2.0", "tag": "cp38-abi3-linux_s390x"}],
    ),
    "most specific tag": ("demo", [{"version": "1.0"}, {"version": "1.0", "tag": CURRENT_TAG}]),
    "pre-release": ("demo", [{"version": "1.0"}, {"version": "2.0rc1"}]),
    "yanked": (
        "demo==1.0",
        [{"version": "1.0"}, {"version": "1.0+cpu", "attributes": 'data-yanked="bad"'}],
    ),
}


@pytest.mark.parametrize(("upstream", "wheels"), SELECTION_CASES.values(), ids=SELECTION_CASES)
def test_wheel_selection_equals_pip(publish_wheel, work, upstream, wheels):
    for wheel in wheels:
        publish_wheel(**wheel)
    pip_arguments = ["-m", "pip", "download", "--quiet", "--no-cache-dir", "--dest=pip", upstream]
    subprocess.run([sys.executable, *pip_arguments, "--disable-pip-version-check"], check=True)
    (expected,) = (work / "pip").iterdir()
    assert get_source_wheel_name(upstream, python=sys.executable) == expected.name


def test_wheel_selection_without_python_option_follows_requires_python(publish_wheel, index):
    publish_wheel("1.0")
    for tag in (OLDER_TAG, OLDER_TAG.replace("cp311", "cp310")):
        publish_wheel("2.0", tag, ">=3.10,<3.12")
    index.publish("demo-2.0.tar.gz", build_sdist_bytes("2.0"))
    assert get_source_wheel_name("demo") == f"demo-2.0-{OLDER_TAG}.whl"
    with pytest.raises(patcher.BadInputError, match=r"no wheel of demo 2\.0 for Python 3\.\d+ on"):
        get_source_wheel_name("demo==2.0", python=sys.executable)


def test_build_with_wheel_that_excludes_interpreter_is_rejected(work, patches):
    write_set(patches, "mine")
    wheel = make_wheel(work, requires_python="<3.12")
    with pytest.raises(patcher.BadInputError, match=r"requires '<3\.12'"):
        get_source_wheel_name(wheel, python=sys.executable)
