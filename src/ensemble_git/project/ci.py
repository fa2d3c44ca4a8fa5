"""What GitHub Actions and GitLab CI say about the change that a job runs for."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from ensemble_git.errors import LedgerUnavailable

_QUEUE = "gh-readonly-queue/"


class Job(NamedTuple):
    branch: str = ""
    target: str = ""
    default_branch: str = ""
    is_fork: bool = False
    queued_pull: str = ""  # the number of the pull request that a merge queue is testing


def job(env: Mapping[str, str]) -> Job | None:
    """None outside CI."""
    if env.get("GITHUB_HEAD_REF") or env.get("GITHUB_REF"):
        return _github(env)
    if env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME") or env.get("CI_COMMIT_REF_NAME"):
        return _gitlab(env)
    return None


def _github(env: Mapping[str, str]) -> Job:
    event, ref = _event(env.get("GITHUB_EVENT_PATH", "")), env.get("GITHUB_REF", "")
    default = _field(event, "repository", "default_branch")
    pushed = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else ""
    if pushed.startswith(_QUEUE):
        target, _, entry = pushed.removeprefix(_QUEUE).rpartition("/pr-")
        number = entry.partition("-")[0]
        return Job("", target, default, queued_pull=number if number.isdecimal() else "")
    # A fork that has been deleted has no name, which differs from the base's too.
    head, base = (_field(event, "pull_request", s, "repo", "full_name") for s in ("head", "base"))
    branch = env.get("GITHUB_HEAD_REF") or _field(event, "pull_request", "head", "ref") or pushed
    return Job(branch, env.get("GITHUB_BASE_REF", ""), default, head != base)


def _gitlab(env: Mapping[str, str]) -> Job:
    def value(name: str) -> str:
        return env.get(f"CI_{name}", "")

    pushed = "" if value("COMMIT_TAG") else value("COMMIT_REF_NAME")
    return Job(
        value("MERGE_REQUEST_SOURCE_BRANCH_NAME") or pushed,
        value("MERGE_REQUEST_TARGET_BRANCH_NAME"),
        value("DEFAULT_BRANCH"),
        value("MERGE_REQUEST_SOURCE_PROJECT_ID") != value("MERGE_REQUEST_PROJECT_ID"),
    )


def _event(path: str) -> object:
    if not path:
        return None
    try:
        with open(path, "rb") as file:
            return json.load(file)
    except (OSError, ValueError) as error:
        raise LedgerUnavailable(
            f"could not check: GITHUB_EVENT_PATH is unreadable ({error})",
            "it tells whether the change is a fork's; in a container, mount that file",
        ) from None


def _field(node: object, *keys: str) -> str:
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, str) else ""
