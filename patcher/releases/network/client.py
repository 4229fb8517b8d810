"""The HTTP client for package indexes, configured as pip's is."""

import json
import shutil
import ssl
import subprocess
from collections.abc import Generator
from contextlib import suppress
from functools import cache
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import certifi
import httpx2
import truststore
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import PyPIClient

from patcher.errors import BadInputError
from patcher.releases.config.locations import IndexLocation
from patcher.releases.config.settings import IndexSettings
from patcher.releases.network.retries import RetryTransport


def create_client(settings: IndexSettings) -> PyPIClient:
    """Return a client with the proxy, certificates, credentials and retries of `settings`."""

    def create_transport(context: ssl.SSLContext) -> RetryTransport:
        _load_client_certificate(context, settings)
        client = httpx2.Client(
            verify=context, proxy=settings.proxy, trust_env=settings.uses_proxy_env
        )
        return RetryTransport(client, settings.retries)

    mounts = {}
    if settings.trusted_hosts:  # unearth's own transport for these hosts ignores the proxy
        insecure_transport = create_transport(httpx2.create_ssl_context(verify=False))
        mounts = {f"all://{host}": insecure_transport for host in settings.trusted_hosts}
    client = PyPIClient(
        trusted_hosts=settings.trusted_hosts,
        transport=create_transport(_create_ssl_context(settings)),
        mounts=mounts,
        trust_env=False,
        timeout=settings.timeout,
        follow_redirects=True,
        event_hooks={"response": [_raise_for_error]},
    )
    client.auth = _IndexAuth(settings)
    return client


def _raise_for_error(response: httpx2.Response) -> None:
    """Raise for an error status, which unearth would treat as a project with no versions."""
    # `_IndexAuth` handles 401.
    handled_statuses = HTTPStatus.UNAUTHORIZED, HTTPStatus.NOT_FOUND
    if response.is_error and response.status_code not in handled_statuses:
        response.raise_for_status()


def _create_ssl_context(settings: IndexSettings) -> ssl.SSLContext:
    """Return a context that trusts the system's CAs, certifi's and the configured bundles.

    `ssl.create_default_context` sets VERIFY_X509_STRICT, which rejects many private CAs.
    """
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    for bundle in dict.fromkeys([certifi.where(), *settings.ca_bundles]):
        path = Path(bundle).expanduser()
        try:
            if path.is_dir():
                context.load_verify_locations(capath=path)
            else:
                context.load_verify_locations(cafile=path)
        except OSError as error:
            raise BadInputError(
                f"The CA bundle {bundle} cannot be loaded ({error.strerror}). "
                "Correct pip's `cert`, REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE."
            ) from None
    return context


def _load_client_certificate(context: ssl.SSLContext, settings: IndexSettings) -> None:
    try:
        if settings.client_cert:
            context.load_cert_chain(Path(settings.client_cert).expanduser())
    except OSError as error:
        raise BadInputError(
            f"The client certificate {settings.client_cert} cannot be loaded ({error.strerror}). "
            "Correct pip's `client-cert` or SSL_CLIENT_CERT."
        ) from None


class _IndexAuth(MultiDomainBasicAuth):
    """unearth's handler for URLs and netrc, with pip's keyring protocol and `keyring-provider`."""

    def __init__(self, settings: IndexSettings) -> None:
        locations = *settings.priority_indexes, *settings.indexes, *settings.find_links
        urls = [location.url for location in (*locations, *settings.pinned_indexes.values())]
        super().__init__(prompting=False, index_urls=filter(None, urls))
        self._uses_keyring = settings.uses_keyring
        self._query_keyring = cache(_query_keyring)

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response]:
        """Raise for a 401 that remains after the keyring has been queried."""
        flow = super().auth_flow(request)
        request = next(flow)
        while True:
            response = yield request
            try:
                request = flow.send(response)
            except StopIteration:
                break
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            response.raise_for_status()

    def _get_url_and_credentials(self, original_url: str) -> tuple[str, str | None, str | None]:
        """Send a user name that has no password with an empty one, because it may be a token."""
        url, username, password = super()._get_url_and_credentials(original_url)
        return url, username, "" if username and password is None else password

    def _get_new_credentials(
        self, original_url: str, *, allow_netrc: bool = True, allow_keyring: bool = False
    ) -> tuple[str | None, str | None]:
        username, password = super()._get_new_credentials(original_url, allow_netrc=allow_netrc)
        if allow_keyring and self._uses_keyring and password is None:
            index_url = self._get_auth_from_index_url(original_url)[1]
            # As pip does, query the keyring for the index's URL first, and then for the host.
            services = [urlsplit(original_url).netloc]
            if index_url:
                services.insert(0, f"{IndexLocation(index_url).without_credentials().url}/")
            for service in services:
                if credentials := self._query_keyring(service, username):
                    return credentials
        return username, password


def _query_keyring(service: str, username: str | None) -> tuple[str, str] | None:
    """Return the user name and password for `service` from the `keyring` program on PATH.

    The library is not used, because vpatch's environment lacks the user's keyring backends.
    """
    if executable := shutil.which("keyring"):
        command = [executable, "--mode=creds", "--output=json", "get", service]
        if username:
            command.append(username)
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        with suppress(ValueError, LookupError, TypeError):
            credentials = json.loads(result.stdout)
            return credentials["username"], credentials["password"]
    return None
