"""Making one system call of a write fail."""

import itertools
import os

CALLS = ("open", "write", "pwrite", "fsync", "rename", "unlink", "mkdir")


def sabotage(patch, step, fail):
    """Make the step-th system call of a write fail. Returns the list that says it was reached."""
    counter, reached = itertools.count(), []

    def wrap(real):
        def call(*arguments, **options):
            if next(counter) == step:
                reached.append(real.__name__)
                fail()
            return real(*arguments, **options)

        return call

    for name in CALLS:
        patch(os, name, wrap(getattr(os, name)))
    return reached
