"""The `ensemble` command. What runs on every tool call is answered before anything heavy loads."""

import gc
import os
import sys


def main() -> None:
    # Collecting during imports, and tearing modules down at exit, cost a quarter of a command.
    gc.disable()
    arguments = sys.argv[1:]
    code = None
    if arguments[:1] == ["pending"]:
        from ensemble_git import quick

        code = quick.pending(arguments[1:])
    elif arguments[:1] == ["hook"] and not {"-h", "--help"} & set(arguments):
        from ensemble_git.runtimes import hook

        code = hook.main(arguments[1:])
    if code is None:
        from ensemble_git.cli.app import run

        code = run(arguments)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, ValueError, AttributeError):
            code = code or int(stream is sys.stdout)
    os._exit(code)


if __name__ == "__main__":
    main()
