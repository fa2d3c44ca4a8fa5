"""Where each record lives in the ledger's tree.

File names are the index: they carry what a look-up needs, so that it opens few files.
The quiet hook reads the view through this module, so it imports next to nothing.
"""

from __future__ import annotations

from zlib import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class Listing(Protocol):
        def names(self, directory: str, containing: str = "") -> list[str]:
            """Sorted entries of `directory`, which is "" or ends in "/". So do subdirectories."""


FORMAT = 1
HEADER = "ledger.json"
CONFIG = "config.yaml"
DUE = "due.json"
AGENTS = "agents/"
CLAIMS = "claims/"
QUEUE = "queue/"
REQUESTS = "requests/"
BOARD = "board/"

POOL = "@any"
UNREAD = "new"
READ = "read"
DEFERRED = "until="
TOUCH_SUFFIX = "@touched.json"

_SLUG_LENGTH = 100
_SLUG = [
    chr(byte) if chr(byte) in "abcdefghijklmnopqrstuvwxyz0123456789._-" else f"%{byte:02x}"
    for byte in range(256)
]
_SLUG[ord("/")] = "+"


def is_name(text: str) -> bool:
    """Whether an agent can be called this: `[A-Za-z0-9][A-Za-z0-9._-]{0,63}`."""
    rest = text.replace(".", "").replace("_", "").replace("-", "")
    return len(text) <= 64 and text.isascii() and text[:1].isalnum() and rest.isalnum()


def _hash(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def owner(name: str) -> str:
    """An agent, or the pool, as file names spell it."""
    return name.lower().replace("@", "+")


def agent_file(name: str) -> str:
    return f"{AGENTS}{_hash(owner(name)) % 16:x}/{owner(name)}.json"


def slug(anchor: str) -> str:
    text = "".join([_SLUG[byte] for byte in anchor.encode(errors="replace")])
    return ("%2e" + text[1:] if text.startswith(".") else text)[:_SLUG_LENGTH]


def slug_below(anchor: str) -> str:
    """How the names of all claims inside `anchor` start."""
    return slug(anchor + "/") if anchor else ""


def _claim_directory(anchor: str) -> str:
    return f"{CLAIMS}{_hash(anchor) % 64:02x}/"


def claim_file(anchor: str, holder: str, claim_id: str, is_touch: bool) -> str:
    suffix = TOUCH_SUFFIX if is_touch else ".json"
    return f"{_claim_directory(anchor)}{slug(anchor)}@{owner(holder)}@{claim_id}{suffix}"


def claim_files(files: Listing, anchor: str) -> list[str]:
    directory, start = _claim_directory(anchor), slug(anchor) + "@"
    return [directory + name for name in files.names(directory, start) if name.startswith(start)]


def mailbox(name: str) -> tuple[str, str]:
    """The directory that holds an agent's mail folders, and how their names start."""
    return f"mail/{_hash(owner(name)) % 16:x}/", owner(name) + "@"


def mail_folders(files: Listing, name: str) -> list[str]:
    directory, start = mailbox(name)
    return [directory + item for item in files.names(directory, start) if item.startswith(start)]


def mail_files(files: Listing, name: str, containing: str = "") -> list[str]:
    """An agent's retained mail, oldest first."""
    folders = mail_folders(files, name)
    return [folder + item for folder in folders for item in files.names(folder, containing)]


def mail_name(position: int, message_id: str, kind: str, sender: str, state: str) -> str:
    return f"{position:09}@{message_id}@{kind}@{owner(sender)}@{state}.json"


def mail_fields(path: str) -> list[str]:
    """Position, id, kind, sender and state."""
    return path[path.rfind("/") + 1 : -len(".json")].split("@")


def mail_id(path: str) -> str:
    return path.rsplit("@", 4)[1]


def mail_state(path: str) -> str:
    return path[path.rfind("@") + 1 : -len(".json")]


def is_unread(state: str, now: float) -> bool:
    """A deferred message is unread again once its time has come, with no event."""
    return state == UNREAD or (state != READ and int(state[len(DEFERRED) :]) <= now)


def unread(paths: list[str], now: float) -> list[str]:
    new = f"@{UNREAD}.json"  # most are, and this is the quickest test
    return [path for path in paths if path.endswith(new) or is_unread(mail_state(path), now)]


def link(message_id: str) -> str:
    """The tag by which a request is found from the one that it belongs to."""
    return f"@on={_hash(message_id):08x}"


def note_file(number: int) -> str:
    digits = f"{number:09}"
    return f"{BOARD}{digits[:5]}/{digits[5:7]}/{digits}.json"
