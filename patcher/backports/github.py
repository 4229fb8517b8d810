"""A minimal client for GitHub's REST API, and a parser for the event that started the workflow."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from patcher.errors import BadInputError, EnvironmentFailedError
from patcher.git.revisions import resolve_commit
from patcher.git.runner import Repository

_LABEL_PREFIX = "backport "
_PULL_NUMBER = re.compile(r"[0-9]{1,10}")
_MAX_TITLE_LENGTH = 256
_MAX_BODY_LENGTH = 65_536
_REQUEST_TIMEOUT_SECONDS = 30


@dataclass(frozen=True, kw_only=True)
class PullRequest:
    """A merged pull request."""

    number: int
    title: str
    merge_commit: str
    """The merge commit, the squashed commit, or the last of the rebased commits."""
    commit_count: int
    """The number of commits before it was merged."""
    targets: list[str]
    """The branches that its `backport BRANCH` labels name."""


class GitHubClient:
    """Accesses the repository, with the token, that the environment of GitHub Actions names."""

    def __init__(self) -> None:
        self._repository_name = _require_env("GITHUB_REPOSITORY")
        self._base_url = f"{_require_env('GITHUB_API_URL')}/repos/{self._repository_name}"
        self._headers = {
            "Authorization": f"Bearer {_require_env('GITHUB_TOKEN')}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",  # later versions have no merge_commit_sha
        }

    def get_merged_pull(self, number: int) -> PullRequest | None:
        """Return the pull request `number`, or None if it is not merged."""
        pull = self._send_request(f"pulls/{number}")
        return _parse_pull(pull) if pull["merged"] else None

    def find_merged_pulls(self, commit_ids: list[str]) -> list[PullRequest]:
        """Return the labelled pull requests that were merged as one of `commit_ids`."""
        numbers = [
            pull["number"]
            for commit_id in commit_ids
            for pull in self._send_request(f"commits/{commit_id}/pulls")
            if pull["merge_commit_sha"] == commit_id and _list_targets(pull["labels"])
        ]
        return list(filter(None, map(self.get_merged_pull, dict.fromkeys(numbers))))

    def is_commit_from_pull(self, commit_id: str, number: int) -> bool:
        """Return whether merging the pull request `number` introduced `commit_id`."""
        pulls = self._send_request(f"commits/{commit_id}/pulls")
        return any(pull["number"] == number for pull in pulls)

    def find_open_pull_url(self, branch: str) -> str | None:
        """Return the URL of the open pull request whose head is `branch`, if there is one."""
        owner = self._repository_name.partition("/")[0]
        pulls = self._send_request("pulls", params={"head": f"{owner}:{branch}", "state": "open"})
        return str(pulls[0]["html_url"]) if pulls else None

    def create_pull(
        self, *, branch: str, target: str, title: str, body: str, is_draft: bool
    ) -> str:
        """Open a pull request from `branch` to `target`, and return its URL."""
        payload = {
            "head": branch,
            "base": target,
            "draft": is_draft,
            "title": title[:_MAX_TITLE_LENGTH],
            "body": body[:_MAX_BODY_LENGTH],
        }
        return str(self._send_request("pulls", "POST", json=payload)["html_url"])

    def create_comment(self, number: int, body: str) -> str:
        """Comment on the pull request `number`, and return the comment's URL."""
        payload = {"body": body[:_MAX_BODY_LENGTH]}
        comment = self._send_request(f"issues/{number}/comments", "POST", json=payload)
        return str(comment["html_url"])

    def _send_request(self, path: str, method: str = "GET", **options: Any) -> Any:
        """Return the parsed JSON response for `path`, which is relative to the repository's URL."""
        url = f"{self._base_url}/{path}"
        try:
            response = httpx2.request(
                method, url, headers=self._headers, timeout=_REQUEST_TIMEOUT_SECONDS, **options
            )
            if response.is_success:
                return response.json()
            cause = f"HTTP {response.status_code}, {response.json().get('message')}"
        except (httpx2.HTTPError, ValueError) as error:
            cause = str(error)
        raise EnvironmentFailedError(
            f"{method} {url} failed ({cause}). Check that the token has permission to push and to "
            "open pull requests, and run the job again."
        )


def list_event_pulls(repository: Repository, client: GitHubClient) -> list[PullRequest]:
    """Return the merged pull requests that the workflow's event refers to, oldest first."""
    event_file = Path(_require_env("GITHUB_EVENT_PATH"))
    try:
        event = json.loads(event_file.read_bytes())
        if "pull_request" in event:
            # A new label triggers a backport only to its own branch.
            labels = [event["label"]] if event["action"] == "labeled" else None
            pull = event["pull_request"]
            return [_parse_pull(pull, labels)] if pull["merged"] else []
        if "after" in event:  # a `push` event
            commit_ids = _list_pushed_commits(repository, event["before"], event["after"])
            return client.find_merged_pulls(commit_ids)
        number_input = str(event["inputs"]["pull-request"]).strip().removeprefix("#")
    except ValueError, LookupError, TypeError, AttributeError:
        raise BadInputError(
            f"{event_file} names no pull request. Run the workflow on `push`, or on "
            "`workflow_dispatch` with the input `pull-request`."
        ) from None
    return [_get_dispatched_pull(client, number_input)]


def _get_dispatched_pull(client: GitHubClient, number_input: str) -> PullRequest:
    """Return the pull request that the input of a `workflow_dispatch` event names."""
    # The error omits the value, because the runner executes commands that appear in its log.
    if not _PULL_NUMBER.fullmatch(number_input):
        raise BadInputError("The input `pull-request` is not a number. Run the workflow again.")
    pull = client.get_merged_pull(int(number_input))
    if pull is None or not pull.targets:
        raise BadInputError(
            f"Pull request {number_input} is not merged, or has no label '{_LABEL_PREFIX}BRANCH'. "
            "Correct that, and run the workflow again."
        )
    return pull


def _list_pushed_commits(repository: Repository, before: str, after: str) -> list[str]:
    """Return the commits of a push, oldest first. For a new or rewritten branch, return its tip."""
    if not after.strip("0"):  # an all-zero ID means that the branch was deleted
        return []
    new_tip, old_tip = resolve_commit(repository, after), resolve_commit(repository, before)
    if new_tip is None:
        raise BadInputError(f"The checkout lacks the pushed commit {after}. Set `fetch-depth: 0`.")
    if old_tip is None:
        return [new_tip]
    revision_range = f"{old_tip}..{new_tip}"
    return repository.run_text("rev-list", "--first-parent", "--reverse", revision_range).split()


def _parse_pull(pull: dict[str, Any], labels: list[dict[str, Any]] | None = None) -> PullRequest:
    """Parse the API's object `pull`. If `labels` is given, it replaces the object's own."""
    return PullRequest(
        number=int(pull["number"]),
        title=pull["title"],
        merge_commit=pull["merge_commit_sha"],
        commit_count=int(pull["commits"]),
        targets=_list_targets(labels or pull["labels"]),
    )


def _list_targets(labels: list[dict[str, Any]]) -> list[str]:
    names = (label["name"] for label in labels)
    return [
        name.removeprefix(_LABEL_PREFIX).strip() for name in names if name.startswith(_LABEL_PREFIX)
    ]


def _require_env(name: str) -> str:
    if not (value := os.environ.get(name)):
        raise BadInputError(f"{name} is not set. Use --github only in GitHub Actions.")
    return value
