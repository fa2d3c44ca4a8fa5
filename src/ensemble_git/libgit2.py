"""libgit2's settings. They are global, so they are changed for the command and never the API."""

owns_process = False


def tune() -> None:
    """Call this before reading objects."""
    import pygit2

    if owns_process:
        # git does not hash what it reads either, and we keep our own cache.
        pygit2.settings.enable_strict_hash_verification(False)
        pygit2.settings.enable_caching(False)
        pygit2.settings.mwindow_size = 1 << 20
        pygit2.settings.mwindow_mapped_limit = 4 << 20
