"""Read a file on a web server through HTTP range requests."""

import io
from collections.abc import Callable, Iterator

import httpx2

_MAX_SKIP_SIZE = 256 * 2**10
"""Reading and discarding up to this many bytes is cheaper than a new request."""


class RangeNotSupportedError(Exception):
    """The server ignored the `Range` header."""


class RemoteFile(io.RawIOBase):
    """A seekable view of `url`. `on_read` is called with the size of each read.

    One response serves consecutive reads, so the 1,800 files of a wheel take about ten requests.
    """

    def __init__(self, client: httpx2.Client, url: str, on_read: Callable[[int], None]) -> None:
        self._client, self._url, self._on_read = client, url, on_read
        self._response: httpx2.Response | None = None
        self._chunks: Iterator[bytes] = iter(())
        self._buffer = b""
        self._buffer_start = 0
        """The offset in the file of `_buffer`, which is the response's current chunk."""
        self._position = 0
        self.size = self._open_stream(0)

    def seekable(self) -> bool:
        return True

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self.size if size < 0 else min(start + size, self.size)
        if start >= end:
            return b""
        buffer_end = self._buffer_start + len(self._buffer)
        if not self._buffer_start <= start <= buffer_end + _MAX_SKIP_SIZE:
            self._open_stream(start)
        parts = []
        while self._position < end:
            offset = self._position - self._buffer_start
            if offset < len(self._buffer):
                parts.append(self._buffer[offset : end - self._buffer_start])
                self._position += len(parts[-1])
            else:
                self._buffer_start += len(self._buffer)
                self._buffer = next(self._chunks, b"")
                if not self._buffer:
                    raise EOFError("the server sent too few bytes")
        self._on_read(end - start)
        return b"".join(parts)

    def close(self) -> None:
        if self._response:
            self._response.close()

    def _open_stream(self, start: int) -> int:
        """Request the bytes from the offset `start` on, and return the size of the whole file."""
        self.close()
        headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"}
        request = self._client.build_request("GET", self._url, headers=headers)
        self._response = self._client.send(request, stream=True).raise_for_status()
        served_range, _, size = self._response.headers.get("Content-Range", "").partition("/")
        if not served_range.startswith(f"bytes {start}-") or not size.isdigit():
            self.close()
            raise RangeNotSupportedError
        self._chunks, self._buffer, self._buffer_start = self._response.iter_raw(), b"", start
        return int(size)
