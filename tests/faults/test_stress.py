"""The stress run, in small: it passes, and its checker objects to each broken write path."""

import subprocess
import sys
from pathlib import Path

import pytest

from stress import checker
from stress.records import KILLED, OK, Answer, Operation, Record
from stress.run import Plan, run


def test_a_short_run_finds_nothing(tmp_path):
    report = run(Plan(processes=6, operations=60, kills=6), tmp_path)
    assert report.problems == []
    assert report.kills.total() == 6
    answered = {record.interface for record in report.records if record.answer.outcome == OK}
    assert answered == {"api", "cli", "mcp"}


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("blind-writes", "lost"),
        ("early-answers", "lost"),
        ("repeated-writes", "doubled"),
        ("unchecked-claims", "overlap"),
    ],
)
def test_the_checker_catches_a_broken_write_path(tmp_path, fault, verdict):
    report = run(Plan(processes=4, operations=150, kills=0, fault=fault), tmp_path)
    assert verdict in {problem.partition(":")[0] for problem in report.problems}


def test_the_checker_catches_rewinds_and_mishandled_mail(project):
    sent = project.ledger("ann").send("ben", "op-ann-1", type="note")
    log = checker.read_log(project.path, {})
    send = Record("ann", "api", Operation("send", "op-ann-1", other="ben"), Answer(OK))
    shown = Record("ben", "api", Operation("inbox"), Answer(OK, f"{{#{sent.id}}}"))
    cut_short = shown._replace(answer=shown.answer._replace(outcome=KILLED))
    tips = [event.commit for event in log]

    def verdicts(records, sightings):
        return [
            problem.partition(":")[0] for problem in checker.problems(log, records, [sightings])
        ]

    assert verdicts([send, shown], tips) == verdicts([send, cut_short, shown], tips) == []
    assert verdicts([send], tips) == ["lost"]
    assert verdicts([send, shown, shown], tips) == ["doubled"]
    assert verdicts([send, shown], tips[::-1]) == verdicts([send, shown], ["0" * 40]) == ["rewound"]


def test_the_checker_imports_nothing_of_the_ledger():
    script = "import sys, stress.checker; sys.exit('ensemble_git' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", script], cwd=Path(checker.__file__).parents[1], check=True
    )
