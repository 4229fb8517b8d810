"""The code of notes that an earlier version stored without one."""

from patcher.diagnostics.model import DiagnosticCode
from patcher.statuses import Status

STORED_NOTE = DiagnosticCode(
    "stored.note",
    Status.APPLIED,
    "a note that an earlier version of vpatch stored as text",
    "Run the command again to get its code.",
)
