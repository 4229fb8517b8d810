"""A CPU stub of an Ascend NPU, built from the declarations in a real torch-npu wheel.

It replaces only the device. It does not model an NPU's speed, memory use or numerics.
"""

from npu_stand_in.device import RealNpu, StandIn
from npu_stand_in.streams import DeviceHangError

__all__ = ["DeviceHangError", "RealNpu", "StandIn"]
