"""Conflicts, review reasons, verification faults and notes, as values with stable codes."""

from patcher.diagnostics.model import Diagnostic, DiagnosticCode

__all__ = ["Diagnostic", "DiagnosticCode"]
