"""Codex's `config.toml`, and what Codex itself says of its hooks."""

import contextlib
import json
import re
import tomllib

from ensemble_git import __version__
from ensemble_git.errors import InvalidInput
from ensemble_git.runtimes import pieces
from ensemble_git.runtimes.pieces import Json, Piece, Unusable
from ensemble_git.runtimes.runtime import SERVER, Env

_OURS = re.compile(rf"""\s*\[\s*mcp_servers\s*\.\s*["']?{SERVER}["']?\s*(\]|\.)""")
_PATIENCE = 20
GRACE, GRACE_MS = "mcp_optional_startup_grace_ms", 10_000


def server(path: str, fields: Json) -> Piece:
    """Lines are edited, so comments stay. The result is parsed to prove that all else stayed."""

    def edit(text: str, wanted: bool) -> str:
        others, old = _split(text)
        new = (old or {}) | fields if wanted else None
        if new == old:
            return text
        edited = _with(text, old, fields) if wanted else _without(text)
        with contextlib.suppress(Unusable):
            if _split(edited) == (others, new):
                return edited
        raise Unusable(f"has its servers in a form other than [mcp_servers.{SERVER}] tables")

    return Piece("mcp", path, edit)


def grace(path: str) -> Piece:
    """Codex starts its first turn without a server that needs over a second, as ours does.

    To mark the server `required` instead would stop Codex altogether once ensemble is uninstalled.
    """
    ours = re.compile(rf"(?m)^{GRACE} = \d+  # ensemble setup\n")

    def edit(text: str, wanted: bool) -> str:
        if not wanted:
            return ours.sub("", text)
        is_set = GRACE in _parse(text)
        return text if is_set else f"{GRACE} = {GRACE_MS}  # ensemble setup\n{text}"

    return Piece("mcp start-up wait", path, edit)


def load(path: str) -> Json:
    try:
        return _parse(pieces.read(path).removeprefix("\ufeff"))
    except (Unusable, InvalidInput):
        return {}


def ask_for_hooks(directory: str, env: Env) -> list[Json] | None:
    """The hooks that Codex finds from there, with their state of review. None if it cannot say."""
    import subprocess
    import threading

    client = {"clientInfo": {"name": "ensemble", "version": __version__}}
    requests = (
        {"id": 1, "method": "initialize", "params": client},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [directory]}},
    )
    pipe, command = subprocess.PIPE, ["codex", "app-server"]
    with (
        contextlib.suppress(OSError, ValueError, LookupError, StopIteration),
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=directory, env=env
        ) as codex,
    ):
        assert codex.stdin and codex.stdout
        timer = threading.Timer(_PATIENCE, codex.terminate)
        timer.daemon = True
        timer.start()
        codex.stdin.write("".join(json.dumps(request) + "\n" for request in requests).encode())
        codex.stdin.flush()
        reply = next(one for one in map(json.loads, codex.stdout) if one.get("id") == 2)
        return list(reply["result"]["data"][0]["hooks"])
    return None


def _parse(text: str) -> Json:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Unusable(f"is not valid TOML ({error})") from None


def _split(text: str) -> tuple[Json, Json | None]:
    """All that is not our server, and our server."""
    document = _parse(text)
    servers = document.setdefault("mcp_servers", {})
    if not isinstance(servers, dict) or not isinstance(servers.get(SERVER, {}), dict):
        raise Unusable("has an unexpected kind of value for 'mcp_servers'")
    return document, servers.pop(SERVER, None)


def _with(text: str, old: Json | None, fields: Json) -> str:
    lines = [
        f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items()
    ]
    if old is None:
        gap = "\n" * (bool(text) + (text[-1:] not in ("", "\n")))
        return f"{text}{gap}[mcp_servers.{SERVER}]\n{''.join(lines)}"
    assignment = re.compile(rf"(?m)^[ \t]*({'|'.join(fields)})\s*=\s*(\[[^\]]*\])?.*\n?")
    tables = _tables(text)
    for place, table in enumerate(tables):
        if (found := _OURS.match(table)) and found[1] == "]":
            heading, _, rest = table.partition("\n")
            tables[place] = f"{heading}\n{''.join(lines)}{assignment.sub('', rest)}"
    return "".join(tables)


def _without(text: str) -> str:
    kept = ""
    for table in _tables(text):
        if _OURS.match(table):
            # The comments at its end are about the table after it.
            trailing = re.search(r"(?m)(^[ \t]*(#.*)?\n)*\Z", table)
            kept = kept.removesuffix("\n") if kept.endswith("\n\n") else kept
            table = trailing[0] if trailing else ""
        kept += table
    return kept if kept.strip() else ""


def _tables(text: str) -> list[str]:
    return re.split(r"(?m)^(?=[ \t]*\[)", text)
