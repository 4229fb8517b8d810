"""Edits of the target in other files that bypass an edit or change what it depends on."""

import pytest
from helpers.merge_cases import merge_package

from patcher.diagnostics.codes import bindings as codes

WORKER_PATH, LIMITS_PATH, MAIN_PATH = "pkg/worker.py", "pkg/limits.py", "pkg/main.py"
BASE = {
    WORKER_PATH: """
        from pkg import limits


        class Worker:
            def load(self, model):
                model.read()
                return model
    """,
    LIMITS_PATH: """
        TIMEOUT = 30
        BACKENDS = {"cpu": 1}
        DTYPES = ["half"]


        def get_budget(model):
            return model.size
    """,
    MAIN_PATH: """
        from pkg.limits import get_budget
        from pkg.worker import Worker


        def start(model):
            get_budget(model)
            return Worker().load(model)
    """,
}
SUBCLASS = "from pkg.worker import Worker\n\n\nclass GpuWorker(Worker):\n"
OVERRIDE = "    def load(self, model):\n        return model.map()\n"


def merge_statement(statement, *, ours, base=None):
    """Merge a change that adds `statement` to `Worker.load`, and return that file's result."""
    theirs = {WORKER_PATH: {"model.read()\n": f"model.read()\n        {statement}\n"}}
    files, _ = merge_package(base=BASE | (base or {}), ours=ours, theirs=theirs)
    return files[WORKER_PATH]


def assert_review(file, code, excerpt):
    assert file.status == "review"
    (diagnostic,) = (item for item in file.diagnostics if item.code == code)
    assert (diagnostic.line, diagnostic.arguments["excerpt"]) == (7, excerpt)


@pytest.mark.parametrize("base", [None, {"pkg/gpu.py": SUBCLASS + "    pass\n"}])
def test_added_override_needs_review(base):
    file = merge_statement("model.pin()", base=base, ours={"pkg/gpu.py": SUBCLASS + OVERRIDE})
    assert_review(file, codes.OVERRIDE_ADDED, "pkg/gpu.py: GpuWorker: def load(self, model):")


@pytest.mark.parametrize(
    "text",
    [
        SUBCLASS + OVERRIDE.replace("model.map()", "super().load(model)"),
        SUBCLASS + OVERRIDE.replace("model.map()", "Worker.load(self, model)"),
        SUBCLASS + OVERRIDE.replace("load", "unload"),
        "class GpuWorker:\n" + OVERRIDE,
    ],
)
def test_added_class_that_keeps_the_edit_is_applied(text):
    assert merge_statement("model.pin()", ours={"pkg/gpu.py": text}).status == "applied"


@pytest.mark.parametrize(
    "ours",
    [
        {"pkg/gpu.py": {"map()": "map(1)"}},
        {"pkg/gpu.py": None, "pkg/cuda.py": SUBCLASS + OVERRIDE},
    ],
    ids=["edited", "moved"],
)
def test_override_that_the_base_has_is_applied(ours):
    file = merge_statement("model.pin()", base={"pkg/gpu.py": SUBCLASS + OVERRIDE}, ours=ours)
    assert file.status == "applied"


@pytest.mark.parametrize(
    ("statement", "main_edit", "line"),
    [
        ("model.pin()", {"Worker().load(model)": "Worker()"}, "return Worker().load(model)"),
        ("model.pin()", {"Worker().load": "model.loader.load"}, "return Worker().load(model)"),
        ("limits.get_budget(model)", {"    get_budget(model)\n": ""}, "get_budget(model)"),
    ],
    ids=["method", "class", "callee"],
)
def test_definition_that_the_target_stopped_using_needs_review(statement, main_edit, line):
    file = merge_statement(statement, ours={MAIN_PATH: main_edit})
    assert_review(file, codes.UNREFERENCED, f"{MAIN_PATH}: {line}")


@pytest.mark.parametrize(
    "ours",
    [
        {MAIN_PATH: None, "pkg/cli.py": BASE[MAIN_PATH]},
        {MAIN_PATH: {"Worker().load(model)": "getattr(Worker(), 'load')(model)"}},
        {MAIN_PATH: {"Worker().load(model)": "model.resolve('pkg.worker.Worker').load()"}},
    ],
)
def test_definition_with_another_reference_is_applied(ours):
    assert merge_statement("model.pin()", ours=ours).status == "applied"


def test_definition_that_the_base_never_used_is_applied():
    file = merge_statement("model.pin()", base={MAIN_PATH: ""}, ours={MAIN_PATH: "DEBUG = 1\n"})
    assert file.status == "applied"


def merge_results(old_body, new_body, statement="model.reserve(limits.get_budget(model))"):
    base = {LIMITS_PATH: f"def get_budget(model):\n    {old_body}\n"}
    return merge_statement(statement, base=base, ours={LIMITS_PATH: {old_body: new_body}})


@pytest.mark.parametrize(
    ("old_body", "new_body"),
    [
        ("return model.size", "return model.size, model.rank"),
        ("return model.size, model.rank", "return model.size"),
        ("return model.size, 1", "return model.size, 1, 2"),
        ("return model.size", "return model.size if model else None"),
        ("return [model.size]", "return {model: model.size}"),
        ("return {'size': 1}", "return {'bytes': 1}"),
        ("return 1", "return [1]"),
    ],
)
def test_changed_return_shape_needs_review(old_body, new_body):
    assert_review(merge_results(old_body, new_body), codes.RETURN_SHAPE_CHANGED, new_body)


@pytest.mark.parametrize(
    ("old_body", "new_body"),
    [
        ("return model.size", "return model.get_size()"),
        ("return model.size, 1", "return model.get_sizes()"),
        ("return model.size, 1", "sizes = model.size, 1\n    return sizes"),
        ("return {'size': 1}", "return {'size': 1, 'rank': 2}"),
    ],
)
def test_same_return_shape_is_applied(old_body, new_body):
    assert merge_results(old_body, new_body).status == "applied"


def test_changed_shape_of_discarded_result_is_applied():
    file = merge_results("return 1", "return 1, 2", statement="limits.get_budget(model)")
    assert file.status == "applied"


@pytest.mark.parametrize(
    ("expression", "edit", "excerpt"),
    [
        ("limits.TIMEOUT", {"30": "30_000"}, "TIMEOUT = 30_000"),
        ("limits.BACKENDS['cpu']", {": 1}": ": 2}"}, 'BACKENDS = {"cpu": 2}'),
        ("len(limits.DTYPES)", {'"half"': '"half", "fp8"'}, 'DTYPES = ["half", "fp8"]'),
    ],
)
def test_changed_constant_needs_review(expression, edit, excerpt):
    file = merge_statement(f"model.wait({expression})", ours={LIMITS_PATH: edit})
    assert_review(file, codes.CONSTANT_CHANGED, excerpt)


@pytest.mark.parametrize(
    ("expression", "edit"),
    [
        ("limits.TIMEOUT", {"TIMEOUT = 30": "TIMEOUT: int = 0x1E"}),
        ("limits.TIMEOUT", {": 1}": ": 2}"}),
        ("limits.BACKENDS[model.device]", {": 1}": ': 1, "gpu": 2}'}),
        ("model.dtype in limits.DTYPES", {'"half"': '"half", "fp8"'}),
    ],
)
def test_constant_with_the_same_observed_value_is_applied(expression, edit):
    file = merge_statement(f"model.wait({expression})", ours={LIMITS_PATH: edit})
    assert file.status == "applied"


def test_override_in_test_directory_is_applied():
    file = merge_statement("model.pin()", ours={"pkg/test/mocks.py": SUBCLASS + OVERRIDE})
    assert file.status == "applied"


def test_changed_result_of_constant_function_needs_review():
    assert_review(merge_results("return 4", "return 4096"), codes.CONSTANT_CHANGED, "return 4096")


@pytest.mark.parametrize(("bases", "status"), [("", "review"), ("(enum.Enum)", "applied")])
def test_changed_class_constant_needs_review_unless_it_is_an_enum_member(bases, status):
    base = {LIMITS_PATH: f"import enum\n\n\nclass Size{bases}:\n    LARGE = 8\n"}
    ours = {LIMITS_PATH: {"8": "16"}}
    assert merge_statement("model.pad(limits.Size.LARGE)", base=base, ours=ours).status == status
