"""`doctor`'s checks of the runtimes: whether each piece is there, and whether it will run."""

import os
import shutil

from ensemble_git.errors import InvalidInput
from ensemble_git.ledger.findings import INFO, PASS, WARN, Finding
from ensemble_git.project.discovery import Worktree
from ensemble_git.runtimes import pieces, wiring
from ensemble_git.runtimes.pieces import Piece
from ensemble_git.runtimes.runtime import ADD_MCP, Env, has_mcp, program


def findings(here: Worktree, env: Env) -> list[Finding]:
    found = [finding for name in wiring.NAMES for finding in _of_runtime(name, here, env)]
    if any(f.status != INFO for f in found) and not shutil.which("ensemble", path=env.get("PATH")):
        hint = f"add {os.path.dirname(program())} to PATH"
        found.append(
            Finding("runtime-path", WARN, "an agent's shell will not find `ensemble`", hint)
        )
    return found


def _of_runtime(name: str, here: Worktree, env: Env) -> list[Finding]:
    runtime, again = wiring.runtime(name), f"run `ensemble setup {name}`"
    expected = runtime.pieces(here, env)
    try:
        is_wired = any(map(pieces.is_installed, expected))
        faults = {piece.name: _fault(piece) for piece in expected} if is_wired else {}
    except InvalidInput as error:
        return [Finding(name, WARN, error.message, f"mend that file, then {again}")]
    if not is_wired:
        is_present = shutil.which(name, path=env.get("PATH"))
        return [Finding(name, INFO, f"{runtime.TITLE} is not wired in", again)] * bool(is_present)
    found, obstacles = [], runtime.obstacles(here, env)
    for piece in expected:
        label = f"{name}-{piece.name.replace(' ', '-')}"
        if piece.name.startswith("mcp") and not has_mcp():
            hint = f"{ADD_MCP}, then {again}"
            found += [Finding(label, WARN, "the server cannot start", hint)] * (piece.name == "mcp")
        elif fault := faults[piece.name]:
            found.append(Finding(label, WARN, f"{fault} in {piece.path}", again))
        else:
            in_the_way = [obstacle for obstacle in obstacles if obstacle.piece == piece.name]
            found += [Finding(label, WARN, one.message, one.hint) for one in in_the_way]
            found += [Finding(label, PASS, f"in {piece.path}")] * (not in_the_way)
    return found


def _fault(piece: Piece) -> str:
    text = pieces.read(piece.path)
    if pieces.edited(piece, text, True) == text:
        return ""
    return "edited, or from another installation," if pieces.is_installed(piece) else "missing"
