"""Convert diagnostics to and from the entries of the JSON key `diagnostics`."""

import hashlib
from collections import Counter
from collections.abc import Iterable

from patcher.diagnostics.codes.stored import STORED_NOTE
from patcher.diagnostics.model import Diagnostic, DiagnosticCode, StoredText
from patcher.schemas import DiagnosticJson
from patcher.statuses import Status

_ID_LENGTH = 8


def serialize_diagnostics(entries: Iterable[tuple[str | None, Diagnostic]]) -> list[DiagnosticJson]:
    """Serialize pairs of a set's name and a diagnostic, omitting duplicates and aggregates.

    An id does not depend on the line, so it survives edits elsewhere in the file.
    """
    occurrences: Counter[object] = Counter()
    documents: list[DiagnosticJson] = []
    for set_name, diagnostic in dict.fromkeys(entries):
        if diagnostic.code.is_aggregate:
            continue
        key = set_name, diagnostic.code.name, diagnostic.path, diagnostic.symbol, diagnostic.summary
        occurrences[key] += 1
        digest = hashlib.sha256(ascii((key, occurrences[key])).encode()).hexdigest()
        stored_id = diagnostic.stored_text.id if diagnostic.stored_text else None
        documents.append(
            {
                "id": stored_id or digest[:_ID_LENGTH],
                "code": diagnostic.code.name,
                "status": diagnostic.status,
                "set": set_name,
                "path": diagnostic.path,
                "line": diagnostic.line,
                "symbol": diagnostic.symbol,
                "message": diagnostic.message,
            }
        )
    return documents


def deserialize_diagnostic(document: DiagnosticJson) -> Diagnostic:
    """Return the diagnostic that `document` stores. Its code need not exist in this version."""
    return Diagnostic(
        code=DiagnosticCode(document["code"], document["status"], "", ""),
        status=document["status"],
        path=document["path"],
        line=document["line"],
        symbol=document["symbol"],
        stored_text=StoredText(document["id"], document["message"]),
    )


def wrap_stored_note(text: str, status: Status, path: str | None = None) -> Diagnostic:
    """Return a diagnostic for a note that was stored as text only."""
    return Diagnostic(
        code=STORED_NOTE, status=status, path=path, stored_text=StoredText(None, text)
    )
