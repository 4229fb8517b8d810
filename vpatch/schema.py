"""The JSON documents of `list`, `show` and `cache`.

The keys are released (see docs/commands.md), so they are spelled out here and do not follow the
field names of the library's classes.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

lazy from patcher.sets.manifest import PatchSet
lazy from patcher.workflows.cache import CacheUsage


class SetSummaryJson(TypedDict):
    name: str
    version: str
    summary: str


class SetListJson(TypedDict):
    sets: list[SetSummaryJson]


class SetDetailsJson(TypedDict):
    name: str
    folder: str
    version: str
    summary: str
    why: str
    source: str
    remove_when: str
    requires: list[str]
    steps: list[Mapping[str, object]]
    author: str
    date: str


class CacheJson(TypedDict):
    folder: str
    size: int
    freed: int
    kinds: list[Mapping[str, object]]


def serialize_set_list(patch_sets: Iterable[PatchSet]) -> SetListJson:
    return {
        "sets": [
            {"name": patch_set.name, "version": patch_set.version, "summary": patch_set.summary}
            for patch_set in patch_sets
        ]
    }


def serialize_set_details(name: str, patch_set: PatchSet) -> SetDetailsJson:
    return {
        "name": name,
        "folder": str(patch_set.directory),
        "version": patch_set.version,
        "summary": patch_set.summary,
        "why": patch_set.why,
        "source": patch_set.source,
        "remove_when": patch_set.remove_when,
        "requires": list(patch_set.requires),
        "steps": [step.to_json() for step in patch_set.steps],
        "author": patch_set.author,
        "date": patch_set.date,
    }


def serialize_cache(cache_directory: Path, usages: Sequence[CacheUsage]) -> CacheJson:
    return {
        "folder": str(cache_directory),
        "size": sum(usage.size for usage in usages),
        "freed": sum(usage.size for usage in usages if usage.is_cleared),
        "kinds": [usage.to_json() for usage in usages],
    }
