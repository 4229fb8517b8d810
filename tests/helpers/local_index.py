"""A package index on the loopback interface, with switches for injecting faults."""

import hashlib
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

_SHUTDOWN_POLL_SECONDS = 0.01


class LocalIndex(ThreadingHTTPServer):
    """Serves the project `demo` from a background thread, over HTTPS if given a `tls_context`."""

    def __init__(self, tls_context=None):
        super().__init__(("127.0.0.1", 0), _IndexRequestHandler)
        if tls_context:
            self.socket = tls_context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls_context else 'http'}://127.0.0.1:{self.server_port}/simple"
        self.files = {}
        """The content of each file below /files/, by name."""
        self.links = {}
        """The HTML anchors of the project page, by file name."""
        self.requests = []
        """The path and the `Range` header of each request so far."""
        self.on_request = lambda path: None
        """Called before each response."""
        self.serves_ranges = True
        self.authorization = None
        """The `Authorization` header that each request must have."""
        self.page = None
        """A body and headers that replace the project page."""
        self.status = None
        """An error status with which to respond to every request."""
        self.error_headers = {}
        """The headers that are sent with `status`."""
        self.truncate_at = None
        """The number of bytes after which the body of a file is cut off."""
        self.stalls_after_body = False
        """Whether the connection stays open after the body of a file, until `stop`."""
        self.disconnects = False
        """Whether the connection is closed before any response."""
        self._stopped = threading.Event()
        threading.Thread(
            target=self.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True
        ).start()

    def publish(self, name, content, attributes=""):
        """Serve `content` as the file `name`, and link to it with the HTML `attributes`."""
        self.files[name] = content
        digest = hashlib.sha256(content).hexdigest()
        self.links[name] = f'<a href="/files/{name}#sha256={digest}" {attributes}>{name}</a>'

    def wait_until_stopped(self, *_):
        self._stopped.wait()

    def stop(self):
        self._stopped.set()
        self.shutdown()
        self.server_close()


class _IndexRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, headers, status = self.server, {}, 200
        # The server also acts as a proxy, whose requests have an absolute URL.
        self.path = re.sub(r"^http://[^/]+", "", unquote(self.path))
        index.requests.append((self.path, self.headers["Range"]))
        index.on_request(self.path)
        if index.disconnects:
            return
        body = index.files.get(self.path.removeprefix("/files/").partition("?")[0])
        if self.path == "/simple/demo/":
            body, headers = "".join(index.links.values()).encode(), {"Content-Type": "text/html"}
            body, headers = index.page or (body, headers)
        if index.authorization not in (None, self.headers["Authorization"]):
            self.send_error(401)
            return
        if index.status or body is None:
            self.send_error(index.status or 404)
            return
        if self.headers["Range"] and index.serves_ranges:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = 206, body[start:]
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        is_file = "/files/" in self.path
        with suppress(ConnectionError):
            self.wfile.write(body[: index.truncate_at] if is_file else body)
        if is_file and index.stalls_after_body:
            index.wait_until_stopped()

    def do_HEAD(self):
        self.send_error(405)

    def end_headers(self):
        if self.server.status:
            for name, value in self.server.error_headers.items():
                self.send_header(name, value)
        super().end_headers()

    def log_message(self, *arguments):
        pass
