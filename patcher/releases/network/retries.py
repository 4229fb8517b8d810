"""An HTTP transport that retries failed requests and resumes interrupted responses."""

import re
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx2

BACKOFF_FACTOR = 0.25
MAX_DELAY_SECONDS = 60
_MAX_BACKOFF_EXPONENT = 10
# A host that refuses connections is usually offline, and the cache is often a fallback for it.
MAX_CONNECT_RETRIES = 2
CONNECT_ERRORS = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError
_TRANSIENT_ERRORS = httpx2.NetworkError, httpx2.TimeoutException, httpx2.RemoteProtocolError
_TRANSIENT_STATUSES = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS


class RetryTransport(httpx2.BaseTransport):
    """Send requests through `client`, which selects the proxy and verifies certificates."""

    def __init__(self, client: httpx2.Client, retries: int) -> None:
        self._client, self.retries = client, retries

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        response = self.send(request)
        stream = _ResumingStream(self, request, response)
        return httpx2.Response(response.status_code, headers=response.headers, stream=stream)

    def send(self, request: httpx2.Request) -> httpx2.Response:
        """Send `request`, retrying after a network error or a status of 408, 429 or 5xx."""
        attempt = 0
        while True:
            delay = compute_backoff(attempt)
            try:
                response = self._client.send(request, stream=True)
            except (*CONNECT_ERRORS, *_TRANSIENT_ERRORS) as error:
                is_offline = isinstance(error, CONNECT_ERRORS) and attempt >= MAX_CONNECT_RETRIES
                if is_offline or attempt >= self.retries:
                    raise
            else:
                is_transient = (
                    response.is_server_error or response.status_code in _TRANSIENT_STATUSES
                )
                if not is_transient or attempt >= self.retries:
                    return response
                response.close()
                delay = max(delay, _parse_retry_after(response.headers.get("Retry-After", "")))
            time.sleep(min(delay, MAX_DELAY_SECONDS))
            attempt += 1

    def close(self) -> None:
        self._client.close()


class _ResumingStream(httpx2.SyncByteStream):
    """A response body that continues with a new request if the connection drops."""

    def __init__(
        self, transport: RetryTransport, request: httpx2.Request, response: httpx2.Response
    ) -> None:
        self._transport, self._request, self._response = transport, request, response
        self._start_offset, self._total_size = _get_byte_range(response)
        self._received_size = 0
        self._received_checksum = 0

    def __iter__(self) -> Iterator[bytes]:
        chunks, attempt = self._response.iter_raw(), 0
        while True:
            try:
                for chunk in chunks:
                    self._received_size += len(chunk)
                    self._received_checksum = zlib.crc32(chunk, self._received_checksum)
                    yield chunk
                return
            except _TRANSIENT_ERRORS:
                if attempt >= self._transport.retries or not self._response.is_success:
                    raise
            time.sleep(min(compute_backoff(attempt), MAX_DELAY_SECONDS))
            chunks, attempt = self._resume(), attempt + 1

    def close(self) -> None:
        self._response.close()

    def _resume(self) -> Iterator[bytes]:
        """Yield the rest of the body. A server without range support sends all of it again."""
        self._response.close()
        offset = self._start_offset + self._received_size
        headers = self._request.headers.copy()
        if self._total_size and "Content-Encoding" not in self._response.headers:
            headers["Range"] = f"bytes={offset}-"
        request = httpx2.Request(
            "GET", self._request.url, headers=headers, extensions=self._request.extensions
        )
        self._response = self._transport.send(request)
        position, total_size = _get_byte_range(self._response)
        changed_error = httpx2.ProtocolError("the response changed after the connection dropped")
        if not self._response.is_success or total_size != self._total_size or position > offset:
            raise changed_error
        # Bytes that were already received are skipped. If all are resent, they must be the same.
        is_resent_from_start = position == self._start_offset
        skipped_checksum = 0
        for chunk in self._response.iter_raw():
            if position < offset:
                skipped, chunk = chunk[: offset - position], chunk[offset - position :]
                position += len(skipped)
                skipped_checksum = zlib.crc32(skipped, skipped_checksum)
                is_comparable = is_resent_from_start and position == offset
                if is_comparable and skipped_checksum != self._received_checksum:
                    raise changed_error
            yield chunk
        if position < offset:
            raise changed_error


def compute_backoff(attempt: int) -> float:
    """Return the seconds to wait after the zero-based `attempt`, as pip does."""
    return BACKOFF_FACTOR * 2.0 ** min(attempt, _MAX_BACKOFF_EXPONENT) if attempt else 0


def _get_byte_range(response: httpx2.Response) -> tuple[int, str | None]:
    """Return the offset of the body in the resource, and the resource's size if it is known."""
    if match := re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", "")):
        return int(match[1]), match[2]
    return 0, response.headers.get("Content-Length")


def _parse_retry_after(header: str) -> float:
    """Return the seconds that a `Retry-After` header specifies, or 0 if it is invalid."""
    with suppress(ValueError):
        if header.isdecimal():
            return int(header)
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0
