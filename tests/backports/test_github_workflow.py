"""The backport workflow, against a local remote and a stub of GitHub's API."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from helpers.backport_repository import (
    CONFLICTING,
    ENGINE_PATH,
    FIXED,
    ORIGINAL,
    RELEASE_BRANCH,
    BackportRepository,
)
from helpers.support import ROOT, run_git

import patcher
from patcher.workflows.backport_github import backport_labelled_pull_requests

WORKFLOW = (ROOT / ".github/workflows/backport.yml").read_text()
UNSAFE_TITLE = "Fix $(touch pwned) `touch pwned` ``` @everyone"
UNLABELLED_PULL = {"number": 6, "merge_commit_sha": None, "labels": []}


class GitHubStubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        github = self.server
        if match := re.fullmatch(r"/repos/o/r/commits/(\w+)/pulls", self.path):
            return self.send_json(
                200, [github.pull if match[1] in github.merged_commits else UNLABELLED_PULL]
            )
        if self.path == "/repos/o/r/pulls/7":
            return self.send_json(200, github.pull)
        assert self.path.startswith("/repos/o/r/pulls?head=o%3Abackport-")
        return self.send_json(200, [{"html_url": "pull"} for _ in github.posts["pulls"]])

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.removeprefix("/repos/o/r/")
        if path in self.server.forbidden_paths or self.headers["Authorization"] != "Bearer secret":
            return self.send_json(403, {"message": "Not permitted"})
        self.server.posts[path].append(body)
        return self.send_json(201, {"html_url": path})

    def send_json(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *arguments):
        pass


class GitHubStub(HTTPServer):
    """Serves one repository with one pull request, and records what the workflow posts."""

    def __init__(self, work):
        super().__init__(("127.0.0.1", 0), GitHubStubHandler)
        self.work, self.repository = work, BackportRepository(work / "repo")
        self.pulls, self.comments, self.forbidden_paths, self.run_count = [], [], [], 0
        self.posts = {"pulls": self.pulls, "issues/7/comments": self.comments}

    def simulate_merge(self, merged_commits, *targets, commit_count=1, event=None, **event_fields):
        """Record pull request 7 as merged, write the event file, and return a fresh clone."""
        self.merged_commits, self.run_count = merged_commits, self.run_count + 1
        if self.run_count == 1:
            self.remote = self.repository.create_remote()
        labels = [{"name": name} for name in ("bug", *(f"backport {target}" for target in targets))]
        pull = {
            "number": 7,
            "title": UNSAFE_TITLE,
            "merged": True,
            "labels": labels,
            "commits": commit_count,
            "merge_commit_sha": merged_commits[-1],
        }
        self.pull = pull
        event = event or {"action": "closed", "pull_request": pull, **event_fields}
        (self.work / "event.json").write_text(json.dumps(event))
        run_git(self.work, "clone", self.remote, f"run-{self.run_count}")
        return self.work / f"run-{self.run_count}"

    def run_workflow(self, merged_commits, *targets, accept_review=False, **options):
        """Call `simulate_merge`, run the workflow's step in the clone, and return its reports."""
        clone = self.simulate_merge(merged_commits, *targets, **options)
        return backport_labelled_pull_requests(clone, accept_review=accept_review)

    def list_changed_paths(self, pull):
        """Return the paths in which the head of `pull` differs from the release branch."""
        return run_git(self.remote, "diff", "--name-only", RELEASE_BRANCH, pull["head"]).split()


@pytest.fixture
def github(work, monkeypatch):
    server = GitHubStub(work)
    for name, value in {
        "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
        "GITHUB_EVENT_PATH": str(work / "event.json"),
        "GITHUB_REPOSITORY": "o/r",
        "GITHUB_TOKEN": "secret",
        **dict(re.findall(r"(GIT_COMMITTER_\w+): (.*)", WORKFLOW)),
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_workflow_step_opens_pull_request_once(github):
    target = "v1$(touch${IFS}pwned)"
    github.repository.run_git("branch", target)
    fix_commit = github.repository.commit_files({ENGINE_PATH: FIXED}, UNSAFE_TITLE)
    steps = re.findall(r"run: (.*)", WORKFLOW)
    assert not any("${{" in step for step in steps)
    process = subprocess.run(
        ["bash", "-ec", steps[-1]], cwd=github.simulate_merge([fix_commit], target, commit_count=3)
    )
    (pull,) = github.pulls
    assert (process.returncode, github.comments) == (0, [])
    assert (pull["base"], pull["title"], pull["draft"]) == (
        target,
        f"[{target}] {UNSAFE_TITLE}",
        False,
    )
    assert re.fullmatch(r"Backport of #7\.\n\n(`{4,})\n.*@everyone\n\1", pull["body"], re.DOTALL)
    assert run_git(github.remote, "show", f"{pull['head']}:{ENGINE_PATH}") + "\n" == FIXED
    assert not list(github.work.rglob("pwned"))
    assert github.run_workflow([fix_commit], target)[0].notes == ["pull"]
    assert len(github.pulls) == 1


def test_workflow_for_rebased_pull_request_picks_all_commits(github):
    commits = [
        github.repository.commit_files({f"{index}.txt": "x\n"}, f"Add {index}")
        for index in range(3)
    ]
    github.run_workflow(commits[1:], RELEASE_BRANCH, commit_count=3)
    assert github.list_changed_paths(github.pulls[0]) == ["1.txt", "2.txt"]


def test_workflow_without_result_comments_with_working_command(github):
    github.repository.commit_files({ENGINE_PATH: CONFLICTING}, on=RELEASE_BRANCH)
    fix_commit = github.repository.commit_files({ENGINE_PATH: FIXED})
    reports = github.run_workflow([fix_commit], RELEASE_BRANCH, "--nope", "main")
    assert [report.status for report in reports] == ["conflict", "conflict", "upstreamed"]
    conflict_comment, unknown_branch_comment, upstreamed_comment = (
        comment["body"] for comment in github.comments
    )
    assert (
        f"conflict: {ENGINE_PATH}" in conflict_comment
        and "no branch '--nope'" in unknown_branch_comment
    )
    assert "already has all of these changes" in upstreamed_comment
    assert not github.pulls and "backport" not in run_git(github.remote, "branch")
    command = shlex.split(re.search("vpatch backport .*", conflict_comment)[0])
    process = subprocess.run(
        command, cwd=github.simulate_merge([fix_commit]), capture_output=True, text=True
    )
    assert process.returncode == 1 and "--continue" in process.stdout


def test_workflow_for_review_comments_or_opens_draft(github):
    github.repository.commit_files({ENGINE_PATH: None, "other/motor.py": ORIGINAL})
    fix_commit = github.repository.commit_files({"other/motor.py": FIXED})
    github.run_workflow([fix_commit], RELEASE_BRANCH)
    assert not github.pulls and "needs a review" in github.comments[0]["body"]
    github.run_workflow([fix_commit], RELEASE_BRANCH, accept_review=True)
    assert github.pulls[0]["draft"] and "review: other/motor.py" in github.pulls[0]["body"]


def test_workflow_after_run_that_only_pushed_opens_pull_request(github):
    fix_commit = github.repository.commit_files({ENGINE_PATH: FIXED})
    github.forbidden_paths.append("pulls")
    github.run_workflow([fix_commit], RELEASE_BRANCH)
    assert "HTTP 403, Not permitted" in github.comments[0]["body"]
    github.forbidden_paths.clear()
    label = {"name": f"backport {RELEASE_BRANCH}"}
    github.run_workflow([fix_commit], RELEASE_BRANCH, "other", action="labeled", label=label)
    assert (len(github.pulls), len(github.comments)) == (1, 1)


@pytest.mark.parametrize("is_new_branch", [False, True])
def test_workflow_for_push_event_backports_merged_pull_request(github, is_new_branch):
    before = "0" * 40 if is_new_branch else github.repository.run_git("rev-parse", "HEAD")
    commits = [
        github.repository.commit_files({f"{index}.txt": "x\n"}, f"Add {index}")
        for index in range(3)
    ]
    event = {"before": before, "after": commits[-1]}
    github.run_workflow(commits[1:], RELEASE_BRANCH, commit_count=2, event=event)
    (pull,) = github.pulls
    assert github.list_changed_paths(pull) == ["1.txt", "2.txt"]


def test_workflow_for_push_event_finds_pull_request_before_tip(github):
    before = github.repository.run_git("rev-parse", "HEAD")
    fix_commit = github.repository.commit_files({ENGINE_PATH: FIXED})
    tip = github.repository.commit_files({"x.txt": "x\n"})
    assert github.run_workflow([fix_commit], event={"before": before, "after": tip}) == []
    github.run_workflow([fix_commit], RELEASE_BRANCH, event={"before": before, "after": tip})
    assert github.list_changed_paths(github.pulls[0]) == [ENGINE_PATH]


def test_workflow_dispatch_backports_named_pull_request(github):
    fix_commit = github.repository.commit_files({ENGINE_PATH: FIXED})
    for number, targets, message in (
        ("7", [], "has no label"),
        ("7/x", [RELEASE_BRANCH], "not a number"),
    ):
        with pytest.raises(patcher.BadInputError, match=message):
            github.run_workflow([fix_commit], *targets, event={"inputs": {"pull-request": number}})
    github.run_workflow([fix_commit], RELEASE_BRANCH, event={"inputs": {"pull-request": "#7"}})
    assert [pull["base"] for pull in github.pulls] == [RELEASE_BRANCH]


def test_workflow_sends_vpatch_token_only_to_own_server(monkeypatch):
    for name, value in re.findall(r"(GIT_CONFIG_\w+): ['\"]?(.*?)['\"]?$", WORKFLOW, re.MULTILINE):
        monkeypatch.setenv(name, value.replace("${{ github.server_url }}", "https://own.invalid"))
    monkeypatch.setenv("VPATCH_TOKEN", "s3cret")
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")
    for host in ("own.invalid", "other.invalid"):
        request = f"protocol=https\nhost={host}\n"
        result = subprocess.run(
            ["git", "credential", "fill"], input=request, capture_output=True, text=True
        )
        assert ("password=s3cret" in result.stdout) == (host == "own.invalid")


def test_workflow_for_unrelated_event_does_nothing(github):
    fix_commit = github.repository.commit_files({ENGINE_PATH: FIXED})
    for event in (
        {"action": "labeled", "label": {"name": "bug"}},
        {"pull_request": {"merged": False}},
    ):
        assert github.run_workflow([fix_commit], RELEASE_BRANCH, **event) == []
