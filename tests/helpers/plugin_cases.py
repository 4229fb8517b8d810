"""A synthetic upstream in two releases, and helpers that write and audit a plugin for it."""

import stat
from pathlib import Path

from packaging.version import Version

import patcher
from helpers.support import dedent_text, encode_content, write_files
from patcher.fs.views import FileMember
from patcher.releases.schema import ReleaseOrigin
from patcher.releases.store import get_index_cache_file, store_release

OLD_ENGINE = dedent_text("""
    from abc import ABC, abstractmethod
    from dataclasses import dataclass

    from demo import envs
    from demo.utils import check_stop, split

    LIMIT = 8


    @dataclass
    class Settings:
        size: int
        swap: int = 0


    class Request:
        def __init__(self, name: str):
            self.name = name

        def count_tokens(self): ...


    class Store(ABC):
        @abstractmethod
        def load(self, key): ...


    class Engine:
        def __init__(self, settings: Settings):
            self.settings = settings
            self.running: list[Request] = []

        def step(self):
            return self.schedule()

        def schedule(self):
            token_budget = self.settings.size * LIMIT
            scheduled_requests = []
            for request in self.running:
                if check_stop(request, token_budget, envs.DEBUG):
                    continue
                scheduled_requests.append(
                    (request.name, token_budget)
                )
                token_budget -= len(request.name)
            return split(scheduled_requests)

        def record_stats(self): ...
""")
NEW_ENGINE = dedent_text("""
    from abc import ABC, abstractmethod
    from dataclasses import dataclass

    from demo.ids import is_paused
    from demo.utils import check_stop, split

    LIMIT = 8


    @dataclass
    class Settings:
        size: int
        spill: int = 0


    class Request:
        def __init__(self, name: str):
            self.name = name

        def count_embeds(self): ...


    class Store(ABC):
        @abstractmethod
        def load(self, key): ...

        @abstractmethod
        def wait(self): ...


    class Engine:
        def __init__(self, settings: Settings):
            self.settings = settings
            self.running: list[Request] = []

        def step(self):
            return self.schedule(throttle=True)

        def schedule(self, throttle=False):
            token_budget = self.settings.size * LIMIT
            scheduled_requests = []
            for request in self.running:
                if throttle and is_paused(request):
                    break
                if check_stop(request, token_budget):
                    continue
                scheduled_requests.append(
                    (request.name, token_budget)
                )
                token_budget -= len(request.name)
            return split(scheduled_requests)
""")
_UNCHANGED_FILES = {
    "demo/__init__.py": "from demo.version import __version__\n",
    "demo/version.py": "__version__ = 'made at build time'\n",
}
OLD_FILES = {
    **_UNCHANGED_FILES,
    "demo/envs.py": "DEBUG = False\nUSE_V1 = True\n",
    "demo/engine.py": OLD_ENGINE,
    "demo/legacy.py": "def convert(x): ...\n",
    "demo/layers.py": """
        import torch

        class Linear(torch.nn.Module):
            def __init__(self, size):
                self.gather = True
    """,
    "demo/utils.py": """
        def check_stop(request, budget, verbose):
            return not budget

        def split(items):
            return items[:1], items[1:]

        def make_id(): ...
    """,
}
NEW_FILES = {
    **_UNCHANGED_FILES,
    "demo/envs.py": "DEBUG = False\n",
    "demo/engine.py": NEW_ENGINE,
    "demo/ids.py": "def make_id(): ...\ndef convert(x): ...\ndef is_paused(request): ...\n",
    "demo/layers.py": """
        import torch

        class Linear(torch.nn.Module):
            def __init__(self, size, prefix):
                self.on = True
    """,
    "demo/utils.py": """
        def check_stop(request, budget):
            return budget < 1

        def split(items):
            return items[:1], items[1:], len(items)
    """,
}
CLONE = dedent_text("""
    from demo import envs
    from demo.engine import LIMIT, Engine
    from demo.utils import check_stop, split


    class Mine(Engine):
        def schedule(self):
            token_budget = self.settings.size * LIMIT
            scheduled_requests = []
            for request in self.running:
                if check_stop(request, token_budget, envs.DEBUG):
                    continue
                scheduled_requests.append((request.name, token_budget))
                token_budget -= len(request.name)
            scheduled_requests.sort()
            return split(scheduled_requests)
""")
"""A copy of `Engine.schedule` from 1.0, reformatted, with one added statement."""


def store_demo_release(version, files):
    """Store a release of `demo` in the cache, where the command line also finds it."""
    members = (
        FileMember(path, stat.S_IFREG | 0o644, encode_content(content))
        for path, content in files.items()
    )
    return store_release(
        get_index_cache_file("demo", Version(version)),
        ReleaseOrigin("demo", version, "sdist"),
        members,
    )


def store_demo_releases():
    """Store and return the releases 1.0 and 2.0."""
    return store_demo_release("1.0", OLD_FILES), store_demo_release("2.0", NEW_FILES)


def write_plugin(code, other_files=None):
    """Write a plugin whose module `mine.code` is `code`, and return its root directory."""
    files = {"mine/__init__.py": "", "mine/code.py": code, **(other_files or {})}
    return write_files(Path("plugin"), files)


def audit_plugin(code, other_files=None, **options):
    """Write a plugin, and return its audit against 2.0 with the base 1.0."""
    old_release, new_release = store_demo_releases()
    root = write_plugin(code, other_files)
    return patcher.audit(root, new_release, bases=[old_release], **options)


def list_diagnostics(report):
    """Return the diagnostics of `report` and of all its sets and files."""
    return [diagnostic for _, diagnostic in report.iter_diagnostics()]


def get_diagnostic(report, code):
    """Return the only diagnostic of `report` that has `code`."""
    (diagnostic,) = [entry for entry in list_diagnostics(report) if entry.code == code]
    return diagnostic
