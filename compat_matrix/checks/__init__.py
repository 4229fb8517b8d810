"""Run a set's or a kernel's checks with pytest, against patched and unpatched trees."""

from pathlib import Path

CHECK_SUPPORT_DIRECTORY = Path(__file__).parents[1] / "check_support"
"""The modules that checks import. They run in the check environment, never in vpatch."""
