"""Reading git's small files directly, for paths that cannot afford pygit2 or a process."""

import os


def read(path: str) -> str:
    """A small file's text without its last newline; "" when it is not there."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read()).rstrip("\r\n")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""


def stamp(path: str) -> str:
    """A value that changes whenever the file does."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        return str(error.errno)
    return f"{status.st_ino}.{status.st_mtime_ns}.{status.st_size}"


def uses_reftable(common: str) -> bool:
    return os.path.exists(f"{common}/reftable/tables.list")


def ref(common: str, name: str) -> str:
    """A ref's value in the files backend. Loose first: `pack-refs` writes before it deletes."""
    if value := read(f"{common}/{name}"):
        return value
    packed = read(f"{common}/packed-refs") + "\n"
    end = packed.find(f" {name}\n")
    return packed[end - 40 : end] if end >= 40 else ""


def ref_stamp(common: str, name: str) -> str:
    """A value that changes whenever the ref does."""
    if uses_reftable(common):
        return read(f"{common}/reftable/tables.list").replace("\n", ",")
    return ref(common, name)
