"""What the analysis assumes about `torch.nn.Module`, whose source is not available to it."""

import re

TORCH_MODULE_NAMES = frozenset({"torch.nn.Module", "torch.nn.modules.module.Module"})
_TORCH_MODULE_MEMBER = re.compile(
    r"forward|extra_repr|_?apply|to|train|training|eval|compile|cpu|cuda|half|float|type"
    r"|(named_)?(parameters|buffers|modules|children)|_?(load_|load_from_|save_to_)?state_dict"
)


def is_torch_module_member(name: str) -> bool:
    """Return whether `name` is a member of `torch.nn.Module` that subclasses commonly override.

    If upstream removes such an override, the class still inherits the member.
    """
    return _TORCH_MODULE_MEMBER.fullmatch(name) is not None
