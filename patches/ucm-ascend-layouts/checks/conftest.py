import sys
from types import SimpleNamespace

import pytest

from .stubs import StubImporter


@pytest.fixture(scope="module", autouse=True)
def stub_device_modules():
    """Import stubs in place of device modules, and unload SGLang and UCM afterwards."""
    import psutil

    original_modules = set(sys.modules)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "meta_path", [StubImporter(), *sys.meta_path])
        # A host pool of any size requires 10 GB of free memory.
        patch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**40))
        yield
    for name in set(sys.modules) - original_modules:
        if name.startswith(("sglang", "sgl_kernel", "ucm")):
            del sys.modules[name]
