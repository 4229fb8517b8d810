"""Write `patch.toml`, preserving the user's comments, layout and line endings."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from patcher.sets.manifest import FORMAT, INITIAL_SET_VERSION
from patcher.sets.steps import Step

MAX_VALUE_LENGTH = 2**16
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


def create_manifest(text_values: Mapping[str, str], required_sets: Sequence[str]) -> bytes:
    """Return a manifest without steps. `text_values` are by key, and empty ones are omitted."""
    document = tomlkit.document()
    document.update({"format": FORMAT, "version": INITIAL_SET_VERSION})
    for key, raw_text in text_values.items():
        if raw_text:
            # A file name or a mail can have bytes that are not valid text.
            text = raw_text[:MAX_VALUE_LENGTH].encode(errors="replace").decode()
            text = _CONTROL_CHARACTERS.sub("", text)
            if "\n" in text:
                document[key] = tomlkit.string(f"{text}\n", multiline=True)
            else:
                document[key] = tomlkit.string(text)
    if required_sets:
        document["requires"] = list(required_sets)
    return tomlkit.dumps(document).encode()


def add_manifest_step(manifest: bytes, step: Step, replaced_index: int | None) -> bytes:
    """Return `manifest` with `step` appended, or instead of the step at `replaced_index`."""
    text = manifest.decode("utf-8-sig").replace("\r\n", "\n")
    step_values = {key: value for key, value in step.to_json().items() if value}
    if replaced_index is None:
        text = _append_step(text, step_values)
    else:
        text = _replace_step(text, replaced_index, step_values)
    line_ending = "\r\n" if b"\r\n" in manifest else "\n"
    return text.replace("\n", line_ending).encode()


def _append_step(text: str, step_values: dict[str, object]) -> str:
    document = tomlkit.parse(text)
    step_tables: Any = document.get("step")
    if step_tables is None or isinstance(step_tables, tomlkit.items.AoT):
        return text.rstrip("\n") + "\n\n" + tomlkit.dumps({"step": [step_values]})
    step_tables.append(step_values)  # an inline array, which a `[[step]]` table cannot extend
    return tomlkit.dumps(document)


def _replace_step(text: str, index: int, step_values: dict[str, object]) -> str:
    """Change only the keys that differ, so that the others keep their formatting."""
    document: Any = tomlkit.parse(text)
    step_table = document["step"][index]
    for key in tomllib.loads(text)["step"][index].keys() - step_values.keys():
        del step_table[key]
    step_table.update(
        {key: value for key, value in step_values.items() if step_table.get(key) != value}
    )
    return tomlkit.dumps(document)
