"""What the crew's tests look at."""

import os

from workbench import until

from ensemble_git.crew import processes
from ensemble_git.crew.crew import Crew
from ensemble_git.crew.starting import Order


def started_here():
    """Live processes with this test's own home."""
    found = map(processes.find, processes.started_with("HOME", os.environ["HOME"]))
    return {process for process in found if process.pid}


def spawn(checkout, role="worker", **order):
    """The id of the task, if there is one."""
    return Crew(checkout.ledger()).spawn(Order(role, **order)).request


def status(checkout, name):
    return Crew(checkout.ledger()).status(name)[0]


def shown(checkout, name):
    return "\n".join(Crew(checkout.ledger()).read(name, 100).rows)


def becomes(checkout, name, process):
    until(
        lambda: status(checkout, name).process == process,
        lambda: f"{name} is {status(checkout, name).process}:\n{shown(checkout, name)}",
    )


def outcome(checkout, request):
    """The status that a request ends with, and what was said."""
    ledger = checkout.ledger()
    name = ledger.message(request)[0].to
    until(lambda: not ledger.message(request)[0].is_open, lambda: shown(checkout, name))
    ended = ledger.message(request)[0]
    return ended.status, ended.acts[-1].body
