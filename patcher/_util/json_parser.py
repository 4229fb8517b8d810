"""Parse stored JSON and validate it against a schema."""

import json
import os

lazy import msgspec


def parse_json[T](content: bytes | str, schema: type[T]) -> T:
    """Return `content` as `schema`. Raise `ValueError` if it is malformed or does not match."""
    try:
        # msgspec's own decoder rejects the surrogates that stand for undecodable file names.
        document = json.loads(content)
        # Any other lone surrogate can be written to neither a file nor a terminal.
        os.fsencode(json.dumps(document, ensure_ascii=False))
        return msgspec.convert(document, schema)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
