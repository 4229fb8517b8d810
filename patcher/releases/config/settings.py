"""Combine the package indexes and network options that the user has configured for pip and uv."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum

from patcher.errors import BadInputError
from patcher.fs.cache import compute_short_hash
from patcher.releases.config.locations import HTTP_FORBIDDEN, IndexLocation
from patcher.releases.config.pip_config import read_pip_options
from patcher.releases.config.uv_config import read_uv_config
from patcher.releases.request import check_url

_DEFAULT_TIMEOUT = "15"
_DEFAULT_RETRIES = "5"
_MAX_TIMEOUT_SECONDS = 10**9
_CA_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class IndexStrategy(StrEnum):
    """uv's `index-strategy`, which decides at which index the search for a project stops."""

    FIRST_INDEX = "first-index"
    FIRST_MATCH = "unsafe-first-match"
    BEST_MATCH = "unsafe-best-match"


@dataclass(frozen=True, kw_only=True)
class IndexSettings:
    """Where and how to look up and download a project's files."""

    priority_indexes: list[IndexLocation]
    """uv's indexes, which are searched one at a time before `indexes`."""
    indexes: list[IndexLocation]
    """The default index and pip's extra indexes, which are searched together."""
    pinned_indexes: dict[str, IndexLocation]
    """The index of each project that is pinned to one."""
    find_links: list[IndexLocation]
    strategy: IndexStrategy
    no_index: bool
    trusted_hosts: list[str]
    ca_bundles: list[str]
    client_cert: str | None
    proxy: str | None
    uses_proxy_env: bool
    uses_keyring: bool
    timeout: float
    """In seconds."""
    retries: int

    def list_index_groups(self, project: str) -> list[list[IndexLocation]]:
        """Return the indexes to search for `project`, in groups of decreasing priority."""
        if self.no_index:
            return []
        if project in self.pinned_indexes:
            return [[self.pinned_indexes[project]]]
        if self.strategy is IndexStrategy.BEST_MATCH:
            return [[*self.priority_indexes, *self.indexes]]
        return [*([index] for index in self.priority_indexes), self.indexes]

    def get_cache_key(self, project: str) -> str:
        """Return a hash of the settings that decide which file of `project` is selected.

        Credentials are omitted, so that renewing a token does not invalidate the cache.
        """
        groups = [*self.list_index_groups(project), self.find_links]
        urls = [[location.without_credentials().url for location in group] for group in groups]
        return compute_short_hash(f"{urls} {self.strategy}")


def read_index_settings() -> IndexSettings:
    """Return the user's settings. Where pip and uv both set an option, pip's value is used."""
    pip, uv = read_pip_options(), read_uv_config()
    default_index = next(
        _parse_locations(pip.get("index-url")), uv.default_index or IndexLocation("")
    )
    proxy = pip.get("proxy")
    if proxy:
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        check_url(proxy)
    timeout = pip.get("timeout") or uv.options.get("http-timeout") or _DEFAULT_TIMEOUT
    retries = pip.get("retries") or uv.options.get("http-retries") or _DEFAULT_RETRIES
    keyring_provider = pip.get("keyring-provider") or uv.options.get("keyring-provider")
    trusted_hosts = [*pip.get("trusted-host", "").split(), *uv.insecure_hosts]
    ca_bundles = [pip.get("cert"), *map(os.environ.get, _CA_BUNDLE_VARIABLES)]
    return IndexSettings(
        priority_indexes=uv.priority_indexes,
        indexes=[default_index, *_parse_locations(pip.get("extra-index-url"))],
        pinned_indexes=uv.pinned_indexes,
        find_links=[*_parse_locations(pip.get("find-links"), is_flat=True), *uv.find_links],
        strategy=_parse_strategy(uv.options.get("index-strategy")),
        no_index=_is_true(pip.get("no-index") or uv.options.get("no-index")),
        trusted_hosts=[host.rpartition("://")[2].strip("/") for host in trusted_hosts],
        ca_bundles=[bundle for bundle in ca_bundles if bundle],
        client_cert=pip.get("client-cert") or os.environ.get("SSL_CLIENT_CERT"),
        proxy=proxy,
        uses_proxy_env=not (proxy or _is_true(pip.get("no-proxy-env"))),
        uses_keyring=keyring_provider != "disabled",
        timeout=_parse_timeout(timeout),
        retries=_parse_retries(retries),
    )


def _parse_locations(text: str | None, *, is_flat: bool = False) -> Iterator[IndexLocation]:
    """Parse the whitespace-separated locations in the value of a pip option."""
    for entry in (text or "").split():
        location = IndexLocation.parse(entry, is_flat=is_flat)
        # An index on object storage responds with 403 for an unknown project.
        yield replace(location, ignored_statuses=frozenset({HTTP_FORBIDDEN}))


def _is_true(text: str | None) -> bool:
    return (text or "").lower() in ("1", "true", "t", "yes", "y", "on")


def _parse_strategy(text: str | None) -> IndexStrategy:
    if text and text not in IndexStrategy:
        raise BadInputError(
            f"uv's index-strategy is {text!r}. Set it to one of {', '.join(IndexStrategy)}."
        )
    return IndexStrategy(text or IndexStrategy.FIRST_INDEX)


def _parse_timeout(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < _MAX_TIMEOUT_SECONDS:
            return float(text)
    raise BadInputError(
        f"The timeout of pip or uv is {text!r}. Set it to a positive number of seconds."
    )


def _parse_retries(text: str) -> int:
    if not text.isdecimal():
        raise BadInputError(
            f"The retry count of pip or uv is {text!r}. Set it to a non-negative integer."
        )
    return int(text)
