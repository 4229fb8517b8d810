"""The values of the `npu` fixture: a stub `torch_npu`, or the real one, with one interface."""

import inspect
import json
import os
import sys
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from npu_stand_in.operators import StubOperators
from npu_stand_in.streams import StreamSimulator

# SoC versions, as `torch.npu.get_soc_version` returns them.
A2, A3, ATLAS_310P = 223, 253, 202


class StandIn:
    """Installs a stub `torch_npu` module for the duration of a check.

    Every tensor then has `is_npu` set, except those that `on_host` returns. `calls` lists the
    names of the operators and graph functions that were called, in order.
    """

    device = "cpu"

    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch
        self.calls = []
        self.wheel = json.loads(Path(os.environ["VPATCH_TORCH_NPU"]).read_text())
        self.pretend()

    def pretend(self, soc=A2, schemas=None):
        """Reinstall the stub with the SoC version `soc` and with overridden operator schemas.

        `schemas` maps an operator's name to its schema, or to None to remove the operator.
        """
        self.is_a2_or_a3 = soc in (A2, A3)
        merged_schemas = {**self.wheel["schemas"], **(schemas or {})}
        wheel = {
            **self.wheel,
            "schemas": {name: schema for name, schema in merged_schemas.items() if schema},
        }
        self._operators = StubOperators(wheel, self)
        npu = SimpleNamespace(
            get_soc_version=lambda: soc, **self._select_functions(StreamSimulator(self.calls))
        )
        extension_module = SimpleNamespace()
        if self.wheel["has_weak_references"]:
            extension_module._weak_ref_tensor = torch.Tensor.detach
        module = module_from_spec(ModuleSpec("torch_npu", None))
        vars(module).update(self._operators.by_name, npu=npu, _C=extension_module)
        self._monkeypatch.setitem(sys.modules, "torch_npu", module)
        self._monkeypatch.setattr(torch, "npu", npu, raising=False)
        self._monkeypatch.setattr(torch.Tensor, "is_npu", True, raising=False)

    def on_host(self, tensor):
        """Return a copy of `tensor` whose `is_npu` is false."""
        copy = tensor.clone()
        copy.is_npu = False
        return copy

    @contextmanager
    def counting(self, operator):
        """Yield a list that, after the `with` block, has one entry per call of `operator`."""
        start, calls = len(self.calls), []
        yield calls
        calls.extend(name for name in self.calls[start:] if name == operator)

    def _select_functions(self, simulator):
        """Return the methods of `simulator` that the wheel declares in `torch.npu`, by name.

        Assert that each has a prefix of the declared parameters, including all required ones, so
        that the stub rejects every call that the real function would reject.
        """
        functions = {}
        for name, declared in self.wheel["functions"].items():
            if function := getattr(simulator, name, None):
                parameters = list(inspect.signature(function).parameters)
                message = f"torch.npu.{name} is declared as {declared}; the stub has {parameters}"
                assert parameters == declared["parameters"][: len(parameters)], message
                assert len(parameters) >= declared["required"], message
                functions[name] = function
        return functions


class RealNpu:
    """The interface of `StandIn` on a real NPU, for the matrix's `device` level."""

    device = "npu"

    def __init__(self):
        import torch_npu

        self._torch_npu = torch_npu

    def pretend(self, soc=None, schemas=None):
        pytest.skip("a real NPU's SoC version and operator schemas cannot be overridden")

    def on_host(self, tensor):
        return tensor.cpu().clone()

    @contextmanager
    def counting(self, operator):
        calls = []
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            yield calls
        calls.extend(event.name for event in profile.events() if event.name == f"npu::{operator}")
