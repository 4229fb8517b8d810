"""Stubs for the SGLang and UCM modules that require a device or a compiled library."""

import ctypes
import re
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

# These SGLang modules are imported unchanged. The others import device pools, kernels and
# process groups, so they are mocked.
HOST_MODULE_PATTERN = re.compile(
    r"sglang\.srt\.(environ|mem_cache\.(hicache_storage|\w*pool_host|\w*mmap|storage\.mmap).*)"
)
DIRECT_IO_ALIGNMENT = 4096
PARENT_PACKAGES = {"sglang", "sglang.srt", "sglang.srt.mem_cache", "sglang.srt.mem_cache.storage"}
COMPILED_MODULES = {"ucm.shared.infra.ucmlogger", "ucm.store.pipeline.ucmpipelinestore"}


class DeviceModuleMock(MagicMock):
    """A mock module whose `is_*` functions, such as `is_cuda`, return False."""

    def _get_child_mock(self, **options):
        is_predicate = options.get("name", "").startswith("is_")
        return MagicMock(**options, **({"return_value": False} if is_predicate else {}))


class StubImporter(MetaPathFinder, Loader):
    """An import hook that mocks SGLang's device modules and UCM's missing compiled modules."""

    def find_spec(self, name, path=None, target=None):
        real_spec = PathFinder.find_spec(name, path)
        if name in PARENT_PACKAGES and real_spec:
            # Skip the package's __init__.py, which would import the whole engine.
            real_spec.loader = real_spec.origin = None
            return real_spec
        is_device_module = re.match(
            r"sglang\b|sgl_kernel", name
        ) and not HOST_MODULE_PATTERN.fullmatch(name)
        if is_device_module or (name in COMPILED_MODULES and not real_spec):
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        module = DeviceModuleMock(__path__=[], __name__=spec.name, __spec__=spec)
        module.PipelineStore = FakePosixStore
        module.get_world_group.return_value.local_rank = 0
        module.get_world_group.return_value.world_size = 1
        return module

    def exec_module(self, module):
        pass


class FakePosixStore:
    """A fake of UCM's compiled store: one file per key, and `tensor_size` bytes per address."""

    def Stack(self, name, library, config):
        assert name == "Posix"
        self.directory, self.tensor_size = (
            Path(config["storage_backends"][0]),
            config["tensor_size"],
        )
        self.shard_size = config["shard_size"]
        self.is_direct = config.get("io_direct", True)  # the default from 0.7
        if (
            not self.tensor_size
            or self.shard_size % self.tensor_size
            or config["block_size"] % self.shard_size
        ):
            raise RuntimeError("tensor_size, shard_size and block_size must each divide the next")

    def Lookup(self, ids):
        return np.array([file.exists() for file in self._get_files(ids)])

    def LookupOnPrefix(self, ids):
        """Return the index of the last id before the first miss, or -1."""
        return [*self.Lookup(ids), False].index(False) - 1

    def Dump(self, ids, shards, addresses, prerequisite=0):
        for file, row in self._get_pages(ids, addresses):
            file.write_bytes(
                b"".join(ctypes.string_at(address, self.tensor_size) for address in row)
            )

    def Load(self, ids, shards, addresses):
        for file, row in self._get_pages(ids, addresses):
            with file.open("rb") as stream:
                for address in row:
                    chunk = stream.read(self.tensor_size)
                    ctypes.memmove(address, chunk, len(chunk))

    def Wait(self, task):
        pass

    def _get_files(self, ids):
        return [self.directory / key.tobytes().hex() for key in ids.reshape(-1, 16)]

    def _get_pages(self, ids, addresses):
        assert addresses.shape[1] * self.tensor_size == self.shard_size, (
            "the chunks do not add up to shard_size"
        )
        if self.is_direct and (
            self.tensor_size % DIRECT_IO_ALIGNMENT or (addresses % DIRECT_IO_ALIGNMENT).any()
        ):
            raise RuntimeError("direct I/O requires aligned chunks")
        return zip(self._get_files(ids), addresses.tolist(), strict=True)
