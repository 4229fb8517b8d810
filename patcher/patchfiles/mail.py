"""Parse the author and the commit message of a patch file, from mail headers or from prose."""

import email
import email.policy
import re
from contextlib import suppress
from email.headerregistry import HeaderRegistry
from email.utils import parsedate_to_datetime
from typing import NamedTuple

_COMMIT_SEPARATOR = re.compile(
    rb"(?m)^(?=From \S+ +\w{3} \w{3} +\d+ [\d:]{8} \d{4}\r?$|commit \w{40})"
)
_MAIL_HEADERS = re.compile(rb"(From \S.*\n)?([\w-]+:.*\n([ \t].*\n)*)+\r?\n")
_TRANSFER_ENCODING = re.compile(rb"(?im)^Content-Transfer-Encoding: *(base64|quoted-printable)")
_MESSAGE_END = re.compile(rb"(?m)^(---\s*$|--- |diff |Index: |Only in |Binary files )")
_GIT_LOG_HEADER = re.compile(r"commit \w+.*\n(?:Merge: .*\n)?Author: +(.*)\nDate: +(.*)\n")
_MAX_HEADERS_SIZE = 64 * 2**10
# Headers are read as plain text, because the address parser rejects many that git accepts.
_UNSTRUCTURED_POLICY = email.policy.default.clone(
    header_factory=HeaderRegistry(use_default_map=False)
)


class CommitMetadata(NamedTuple):
    """The field names are the keys of patch.toml."""

    summary: str = ""
    why: str = ""
    """The body of the commit message."""
    author: str = ""
    date: str = ""
    """In ISO 8601 format."""

    @classmethod
    def from_message(cls, message: str, author: str = "", date: str = "") -> CommitMetadata:
        subject, _, body = message.replace("\r\n", "\n").strip().partition("\n\n")
        return cls(" ".join(subject.split()), body.strip("\n"), author, date)

    @property
    def message(self) -> str:
        return f"{self.summary}\n\n{self.why}".strip() + "\n"


def parse_mailbox(content: bytes) -> tuple[bytes, list[CommitMetadata]]:
    """Return `content` with any transfer encoding decoded, and the metadata of each commit."""
    entries = [_parse_entry(entry) for entry in _COMMIT_SEPARATOR.split(content) if entry]
    return (
        b"".join(text for text, _ in entries),
        [metadata for _, metadata in entries if metadata is not None],
    )


def combine_metadata(commits: list[CommitMetadata]) -> CommitMetadata:
    """Return the first of `commits` that has a summary, with every message in its body."""
    first = next((commit for commit in commits if commit.summary), CommitMetadata())
    bodies = (commit.why if commit is first else commit.message.strip() for commit in commits)
    return first._replace(why="\n\n".join(filter(None, bodies)))


def encode_carriage_returns(mail: bytes) -> bytes:
    """Return `mail` as quoted-printable if it contains CRLF, which `git am` would convert to LF."""
    if b"\r\n" not in mail:
        return mail
    headers, _, body = mail.partition(b"\n\n")
    return b"\n".join(
        [
            re.sub(rb"\n(MIME-Version|Content-[\w-]+): .*", b"", headers),
            b"MIME-Version: 1.0",
            b"Content-Type: text/plain; charset=UTF-8",
            b"Content-Transfer-Encoding: quoted-printable",
            b"",
            re.sub(rb"[=\r]", lambda match: b"=%02X" % match[0][0], body),
        ]
    )


def _parse_entry(entry: bytes) -> tuple[bytes, CommitMetadata | None]:
    """Return the decoded text and the metadata of one mail, `git log` entry or plain patch."""
    if headers := _MAIL_HEADERS.match(entry):
        mail = email.message_from_bytes(headers[0][:_MAX_HEADERS_SIZE], policy=_UNSTRUCTURED_POLICY)
        if mail["Subject"]:
            body = entry[headers.end() :]
            if _TRANSFER_ENCODING.search(headers[0]):
                decoded = email.message_from_bytes(entry).get_payload(decode=True)
                entry = body = decoded if isinstance(decoded, bytes) else body
            subject = re.sub(r"^\s*\[[^]]{,99}\b(PATCH|RFC)\b[^]]{,99}]", "", mail["Subject"])
            author = re.sub(r'^"(.*)" <', r"\1 <", _decode_header(mail["From"] or ""))
            message = f"{_decode_header(subject)}\n\n{_extract_message(body)}"
            date = _convert_to_iso_date(mail["Date"] or "")
            return entry, CommitMetadata.from_message(message, author, date)
    text = _extract_message(entry)
    if log_header := _GIT_LOG_HEADER.match(text):
        author, date = log_header.groups()
        message = re.sub(r"(?m)^    ", "", text[log_header.end() :])
        return entry, CommitMetadata.from_message(message, author, _convert_to_iso_date(date))
    return entry, CommitMetadata(why=text.strip()) if text.strip() else None


def _extract_message(body: bytes) -> str:
    """Return the text of `body` that precedes the diff."""
    return _MESSAGE_END.split(body, 1)[0].decode(errors="replace").replace("\r\n", "\n")


def _decode_header(value: str) -> str:
    """Decode as UTF-8 the raw bytes that the mail parser left in `value` as surrogates."""
    return value.encode(errors="surrogateescape").decode(errors="replace")


def _convert_to_iso_date(date: str) -> str:
    with suppress(ValueError):
        return parsedate_to_datetime(date).isoformat()
    return ""
