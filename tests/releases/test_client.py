"""The HTTP client's retries, proxies, certificates and credentials."""

import base64
import shlex
import ssl
import subprocess
import sys
from types import SimpleNamespace

import pytest
from helpers.demo_package import make_wheel
from helpers.local_index import LocalIndex
from helpers.support import CORE_PATH, DEMO_FILES, build_sdist_bytes, build_wheel_bytes

import patcher
from compat_matrix.environment.venvs import provide_check_environment
from patcher.releases.network import download, retries

SDIST_NAME = "demo-1.0.tar.gz"
WHEEL_NAME = "demo-1.0-py3-none-any.whl"


@pytest.fixture(autouse=True)
def delays(isolated, monkeypatch):
    """The backoff delays so far, which are recorded instead of slept."""
    recorded_delays = []
    monkeypatch.setenv("PIP_RETRIES", "3")
    monkeypatch.setattr(
        retries, "time", SimpleNamespace(sleep=recorded_delays.append, time=lambda: 0)
    )
    return recorded_delays


def fetch_core_source():
    return patcher.fetch_release("demo==1.0").read(CORE_PATH).decode()


@pytest.mark.parametrize("status", [429, 500, 502, 503, 504])
def test_transient_status_is_retried(index, status):
    index.publish(SDIST_NAME, build_sdist_bytes())

    def fail_two_of_three_requests(_):
        index.status = status if len(index.requests) % 3 else None

    index.on_request = fail_two_of_three_requests
    assert fetch_core_source() == DEMO_FILES[CORE_PATH]
    assert len(index.requests) == 6


@pytest.mark.parametrize(("status", "request_count"), [(503, 4), (400, 1), (401, 1)])
def test_retries_are_limited(index, delays, status, request_count):
    index.status = status
    with pytest.raises(patcher.EnvironmentFailedError, match=f"HTTP {status}"):
        fetch_core_source()
    assert len(index.requests) == request_count
    assert delays == [0, 0.5, 1][: request_count - 1]


@pytest.mark.parametrize(
    ("header", "expected"), [("7", 7), ("Thu, 01 Jan 1970 00:00:09 GMT", 9), ("999", 60), ("?", 0)]
)
def test_retry_after_is_honoured(index, delays, header, expected):
    index.status, index.error_headers = 429, {"Retry-After": header}
    with pytest.raises(patcher.EnvironmentFailedError):
        fetch_core_source()
    assert delays[0] == expected


def test_connection_closed_before_the_response_is_retried(index):
    index.publish(SDIST_NAME, build_sdist_bytes())

    def disconnect_odd_requests(_):
        index.disconnects = len(index.requests) % 2 == 1

    index.on_request = disconnect_odd_requests
    assert fetch_core_source() == DEMO_FILES[CORE_PATH]


@pytest.mark.parametrize("serves_ranges", [True, False])
@pytest.mark.parametrize("name", [SDIST_NAME, WHEEL_NAME])
def test_interrupted_body_is_resumed(index, monkeypatch, name, serves_ranges):
    monkeypatch.setattr(download, "PARTIAL_DOWNLOAD_THRESHOLD", 0)
    index.publish(name, build_sdist_bytes() if name == SDIST_NAME else build_wheel_bytes())
    index.serves_ranges = serves_ranges

    def truncate_first_responses(_):
        index.truncate_at = 90 if len(index.requests) <= 3 else None

    index.on_request = truncate_first_responses
    assert fetch_core_source() == DEMO_FILES[CORE_PATH]
    assert ("/files/" + SDIST_NAME, "bytes=90-") in index.requests or name == WHEEL_NAME


def test_file_changed_between_attempts_is_rejected(index):
    index.publish(SDIST_NAME, original := build_sdist_bytes())
    index.serves_ranges, index.truncate_at = False, 90

    def replace_file(_):
        if len(index.requests) == 3:
            index.files[SDIST_NAME], index.truncate_at = bytes(len(original)), None

    index.on_request = replace_file
    with pytest.raises(patcher.EnvironmentFailedError, match="response changed"):
        fetch_core_source()


@pytest.mark.parametrize("variable", ["PIP_PROXY", "http_proxy"])
def test_trusted_host_goes_through_the_proxy(index, monkeypatch, variable):
    index.publish(SDIST_NAME, build_sdist_bytes())
    monkeypatch.setenv(variable, index.url.removesuffix("/simple"))
    monkeypatch.setenv("PIP_INDEX_URL", "http://index.invalid/simple")
    monkeypatch.setenv("PIP_TRUSTED_HOST", "index.invalid")
    assert fetch_core_source() == DEMO_FILES[CORE_PATH]


@pytest.fixture
def tls_index(isolated, monkeypatch):
    """An HTTPS index whose CA has no keyUsage extension, which VERIFY_X509_STRICT rejects."""
    req_command = "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -x509"
    for arguments in (
        f"{req_command} -keyout ca.key -out ca.pem -subj /CN=CA",
        f"{req_command} -keyout key.pem -out cert.pem -subj /CN=index -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(["openssl", *shlex.split(arguments)], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server = LocalIndex(context)
    server.publish(SDIST_NAME, build_sdist_bytes())
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", server.url)
    yield server
    server.stop()


@pytest.mark.parametrize(
    "setting",
    [
        "PIP_CERT=ca.pem",
        "REQUESTS_CA_BUNDLE=ca.pem",
        "CURL_CA_BUNDLE=ca.pem",
        "SSL_CERT_FILE=ca.pem",
        "PIP_TRUSTED_HOST=127.0.0.1",
    ],
)
def test_private_ca_is_trusted_only_when_configured(tls_index, monkeypatch, setting):
    with pytest.raises(patcher.EnvironmentFailedError, match="CERTIFICATE_VERIFY_FAILED"):
        fetch_core_source()
    monkeypatch.setenv(*setting.split("="))
    assert fetch_core_source() == DEMO_FILES[CORE_PATH]


def test_check_environment_uses_pip_cert_and_skips_denying_index(tls_index, work, monkeypatch):
    wheel_file, denying_index = make_wheel(work), LocalIndex()
    tls_index.publish(wheel_file.name, wheel_file.read_bytes())
    denying_index.status = 403
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", denying_index.url)
    monkeypatch.setenv("PIP_CERT", "ca.pem")
    monkeypatch.setenv("UV_CACHE_DIR", str(work / "uv-cache"))
    python = provide_check_environment(["demo"], "demo", check_python=sys.executable)
    denying_index.stop()
    subprocess.run([python, "-c", "import demo.core"], check=True)


def test_missing_ca_bundle_is_bad_input(index, monkeypatch):
    monkeypatch.setenv("PIP_CERT", "missing.pem")
    with pytest.raises(patcher.BadInputError, match=r"missing\.pem cannot be loaded"):
        fetch_core_source()


@pytest.mark.parametrize("user_info", ["me@", ""])
def test_keyring_supplies_the_password(index, work, monkeypatch, user_info):
    index.publish(SDIST_NAME, build_sdist_bytes())
    index.authorization = "Basic " + base64.b64encode(b"me:s3cret").decode()
    credentials = '{"username": "me", "password": "s3cret"}'
    (work / "keyring").write_text(f"#!/bin/sh\n[ $4 = {index.url}/ ] && echo '{credentials}'\n")
    (work / "keyring").chmod(0o755)
    monkeypatch.setenv("PATH", str(work), prepend=":")
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", f"//{user_info}"))
    monkeypatch.setenv("PIP_KEYRING_PROVIDER", "disabled")
    with pytest.raises(patcher.EnvironmentFailedError, match="HTTP 401"):
        fetch_core_source()
    monkeypatch.delenv("PIP_KEYRING_PROVIDER")
    assert fetch_core_source() == DEMO_FILES[CORE_PATH]


def test_token_without_a_password_is_sent(index, monkeypatch):
    index.publish(SDIST_NAME, build_sdist_bytes())
    index.authorization = "Basic " + base64.b64encode(b"token:").decode()
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", "//token@"))
    assert fetch_core_source() == DEMO_FILES[CORE_PATH]
