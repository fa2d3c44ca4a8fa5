"""The view: a detached, locked, read-only checkout of the tip, for `ls` and `grep`.

It is registered with git by hand: `git worktree add` would run the project's hooks and filters.
"""

import contextlib
import os
import shutil
from collections.abc import Callable

from ensemble_git import git, gitconfig, gitfiles
from ensemble_git.project.discovery import VIEW_NAME
from ensemble_git.store import disk, glance, tree
from ensemble_git.store.objects import BLOB, TREE, Objects, object_id
from ensemble_git.store.transaction import Tip

_LOCK_REASON = "the view of the ensemble ledger; it is rebuilt when needed"


def update(objects: Objects, ref: str, find_tip: Callable[[], Tip], thorough: bool) -> None:
    """Bring the view to the tip, which `ref` names. The caller holds the view's lock."""
    common = objects.common
    marker, top = glance.Marker(common), glance.directory(common)
    # The stamps first: if the ref moves meanwhile, the view is taken for stale.
    stamps = (glance.config_stamp(gitconfig.files(common)), ref, gitfiles.ref_stamp(common, ref))
    if marker.is_sound and not thorough and (marker.config, marker.ref, marker.stamp) == stamps:
        return
    commit, root, _ = find_tip()
    changes = _changes(objects, marker.tree, root) if marker.is_sound and not thorough else None
    descriptor = disk.create(glance.marker_file(common), 0)
    try:
        os.pwrite(descriptor, b"..", 0)
        if changes is None:
            _register(common, commit)
            if not _reconcile(objects, top, root):
                return
        for path, before, after in changes or ():
            _change(objects, f"{top}/{path}", before, after)
            if path.endswith("/"):
                _copy_tree(objects, path, after)
        _set_head(common, commit)
        lines = ("..", root.hex(), str(glance.boot_time()), *stamps, common, "")
        os.pwrite(descriptor, os.fsencode("\n".join(lines)), 0)
        os.pwrite(descriptor, b"ok", 0)
    finally:
        os.close(descriptor)


def differing(objects: Objects, root: bytes, skipping: str = "") -> list[str]:
    """The paths at which the view's files are not those of the tree, but for one top directory."""
    top = glance.directory(objects.common)
    wanted, found = _wanted(objects, root, skipping), _found(top, skipping=skipping)
    return sorted(
        path for path in wanted.keys() | found.keys() if wanted.get(path) != found.get(path)
    )


def is_registered(common: str) -> bool:
    link = gitfiles.read(f"{registry(common)}/gitdir")
    return link == f"{glance.directory(common)}/.git" and os.path.exists(link)


def registry(common: str) -> str:
    return f"{common}/worktrees/{VIEW_NAME}"


def _changes(objects: Objects, held: str, root: bytes) -> list[tuple[str, bytes, bytes]] | None:
    """What leads from the tree that the view holds to `root`. None if it has to be rebuilt."""
    common, old = objects.common, bytes.fromhex(held)
    if not (old and (old in objects.listings or objects.has(old))):
        return None
    changes = list(tree.differences(objects, old, root))
    # Writing to a folder would hide that it has been altered.
    folders = ["", *(path for path, _, _ in changes if path.endswith("/"))]
    is_altered = any(glance.is_altered(common, folder) for folder in folders)
    return changes if os.path.isdir(registry(common)) and not is_altered else None


def _change(objects: Objects, path: str, before: bytes, after: bytes) -> None:
    if path.endswith("/"):
        if not after:
            try:
                os.rmdir(path)
            except OSError:
                shutil.rmtree(path, ignore_errors=True)
        return
    if before:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    if after:
        descriptor = disk.create(path, os.O_EXCL, 0o444, sync=False)
        try:
            disk.write_all(descriptor, objects.read(after, path=""))
        finally:
            os.close(descriptor)


def _copy_tree(objects: Objects, directory: str, oid: bytes) -> None:
    """In place and unsynced: whoever reads the copy checks its hash."""
    path = glance.tree_copy(objects.common, directory)
    with contextlib.suppress(OSError):
        if not oid:
            os.unlink(path)
            return
        disk.overwrite(path, objects.read(oid))


def _reconcile(objects: Objects, top: str, root: bytes) -> bool:
    """False if something else has added or removed a file meanwhile."""
    wanted, found = _wanted(objects, root), _found(top)
    for path in sorted(found.keys() - wanted.keys(), reverse=True):
        _change(objects, f"{top}/{path}", b"unwanted", b"")
    for path, oid in wanted.items():
        if found.get(path) != oid:
            _change(objects, f"{top}/{path}", found.get(path, b""), oid)
    shutil.rmtree(glance.tree_copy(objects.common, ""), ignore_errors=True)
    # No folder may be newer than its copy, even if the clock has been set back.
    os.utime(top)
    for path, _, oid in tree.differences(objects, tree.EMPTY, root):
        if path.endswith("/"):
            os.utime(f"{top}/{path}")
            _copy_tree(objects, path, oid)
    folders = ["", *(path for path in wanted if path.endswith("/"))]
    listed = {folder + name for folder in folders for name in os.listdir(f"{top}/{folder}")}
    return listed - {".git"} == {path.rstrip("/") for path in wanted}


def _wanted(objects: Objects, root: bytes, skipping: str = "") -> dict[str, bytes]:
    # Against a tree that has only the skipped directory, all else differs.
    skipped = objects.add(TREE, tree.entries(objects, root).get(skipping, b""), save=False)
    listed = tree.differences(objects, skipped, root)
    return {path: b"directory" if path.endswith("/") else oid for path, _, oid in listed}


def _found(top: str, directory: str = "", skipping: str = "") -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for entry in os.scandir(f"{top}/{directory}") if os.path.isdir(top) else ():
        path = directory + entry.name
        if path + "/" == skipping:
            continue
        if entry.is_dir(follow_symlinks=False):
            found |= {path + "/": b"directory"} | _found(top, path + "/")
        elif not entry.is_file(follow_symlinks=False):
            found[path] = b"special"
        elif path != ".git":
            with open(entry.path, "rb", buffering=0) as file:
                found[path] = object_id(BLOB, file.read())
    return found


def _register(common: str, commit: bytes) -> None:
    top, entry = glance.directory(common), registry(common)
    if is_registered(common):
        return
    disk.make_directory(top)
    disk.replace(f"{top}/.git", f"gitdir: ../../worktrees/{VIEW_NAME}")
    # git ignores the entry until `gitdir` is there, and does not prune it once it is locked.
    disk.replace(f"{entry}/locked", _LOCK_REASON)
    disk.replace(f"{entry}/commondir", "../..")
    if gitfiles.uses_reftable(common):
        disk.make_directory(f"{entry}/reftable")
        disk.replace(f"{entry}/HEAD", "ref: refs/heads/.invalid")
    else:
        disk.replace(f"{entry}/HEAD", commit.hex())
    disk.replace(f"{entry}/gitdir", f"{top}/.git")


def _set_head(common: str, commit: bytes) -> None:
    if gitfiles.uses_reftable(common):
        git.run(glance.directory(common), "update-ref", "--no-deref", "HEAD", commit.hex())
        return
    # In place: a new file could be empty after a power cut, which would stop `git gc`.
    disk.overwrite(f"{registry(common)}/HEAD", commit.hex().encode() + b"\n")
