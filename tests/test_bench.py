"""The benchmark's own logic. No time is asserted."""

import sys
from xml.etree import ElementTree

import click
import pytest
from workbench import Project

from bench import mcp, occasional
from bench.harness import Row, at_least, at_most, chart, report, results, timing, workload
from bench.harness.operations import OPERATIONS
from bench.harness.options import TOP
from bench.harness.results import Result
from bench.harness.timing import Timing
from ensemble_git.cli.app import ensemble
from ensemble_git.crew.tools import TOOLS as CREW_TOOLS
from ensemble_git.runtimes.mcp.tools import TOOLS

# Commands that a topic runs in a way of its own.
ELSEWHERE = {
    "conflicts": "conflicts",
    "hook": "hook",
    "hooks run": "check",
    "import": "history",
    "mcp": "harness/stdio",
    "pending": "hook",
    "report": "views",
    "search": "history",
    "top": "views",
    "wait": "waiting",
}
UNTIMED = {"config list": "`config` is the same command"}


def commands(group, start=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{start}{name} ")
        else:
            yield start + name


def result(*rows):
    return Result("mcp", False, "MCP", "", "a machine", list(rows))


def test_every_command_and_tool_is_timed_or_excused():
    lines = [op.line for op in OPERATIONS] + [line.words for line in occasional.LINES]
    timed = {" ".join(line.split()[:length]) for line in lines for length in (1, 2)}
    timed |= {f"the tool {call.tool}" for call in mcp.CALLS}
    timed |= {f"the tool {name}" for name in occasional.CREW_TOOLS}
    everything = {*commands(ensemble), *(f"the tool {t.name}" for t in TOOLS + CREW_TOOLS)}

    assert everything - timed == {*ELSEWHERE, *UNTIMED}
    for command, topic in ELSEWHERE.items():
        words = ", ".join(f'"{word}"' for word in command.split())
        assert words in (TOP / f"bench/{topic}.py").read_text(), command


def test_a_line_is_judged_at_its_worst_size_and_an_absent_peer_not_at_all(tmp_path):
    relative = {"must": at_most(1, "hcom"), "aim": at_most(0.5, "agent-parley")}
    measured = result(
        Row("send", 4, size=0, beside={"hcom": 5, "agent-parley": None}, **relative),
        Row("send", 6, size=9, beside={"hcom": 5, "agent-parley": None}, **relative),
        Row("rate", 300, "sends/s", beside={"hcom": 250}, must=at_least(200)),
    )
    results.save(tmp_path, measured)

    lines = report.markdown(results.load(tmp_path)).splitlines()

    assert (
        "| send | 4 ms | 6 ms | hcom 5; agent-parley absent "
        "| ✗ ≤ 1x hcom (1.20x) | ? ≤ 0.5x agent-parley | ✗ 1.50x |"
    ) in lines
    assert "| rate | 300 sends/s | hcom 250 | ✓ ≥ 200 sends/s |" in lines
    assert {"| Must | 1 | 1 | 0 |", "| Aim | 0 | 0 | 1 |"} < set(lines)
    assert [line for line in lines if line.startswith("| MCP: ")] == [
        "| MCP: send | ✗ ≤ 1x hcom (1.20x) |",
        "| MCP: send | ✗ 1.50x |",
        "| MCP: send | 6 ms | hcom 5 (0.83x ours) |",
    ]


def test_a_ratio_is_taken_round_by_round_also_after_saving(tmp_path):
    # The machine slows down by half in round 2, between the floor's sample and the command's.
    floor, command = Timing({1: 100, 2: 100, 3: 150}), Timing({1: 110, 2: 165, 3: 165})
    row = Row("note", command, beside={"floor": floor}, must=at_most(1.25, "floor"))
    results.save(tmp_path, result(row))

    assert "| note | 165 ms | floor 100 | ✓ ≤ 1.25x floor (1.10x) |" in report.markdown(
        results.load(tmp_path)
    )
    assert timing.ratio(command, Timing({4: 100})) == 1.65


def test_sparse_actions_sit_out_the_extra_rounds():
    times = timing.in_rounds({"ours": list, "peer": list}, {}, 3, 3600, ["peer"])

    assert [len(found.samples) for found in times.values()] == [40, 3]
    assert times["peer"].samples.keys() < times["ours"].samples.keys()


def test_the_large_run_has_tables_and_a_summary_of_its_own():
    ordinary = result(Row("send", 4, size=9, must=at_most(5)))
    large = result(Row("send", 6, size=99, must=at_most(5)))._replace(large=True)

    first, second = report.markdown([ordinary, large]).split("### Summary, large ledger")

    assert "| Must | 1 | 0 | 0 |" in first and "99 events" not in first
    assert "| Must | 0 | 1 | 0 |" in second and "### MCP, large ledger" in second


def test_the_chart_and_the_page_take_the_figures():
    row = Row("a < b", 2, size=9, beside={"hcom": 4, "agent-parley": None}, charted=True)

    drawn = ElementTree.fromstring(chart.svg([result(row)]))
    page = report.filled(report.filled((TOP / "docs/performance.md").read_text(), "OLD"), "NEW")

    assert [bar.get("width") for bar in drawn.findall("{*}rect")[1:]] == ["225", "450"]
    assert "NEW" in page and "OLD" not in page and "## Method" in page


@pytest.mark.parametrize("size", [7, 500, 10_000])
def test_the_workload_has_its_size_and_leaves_its_claims(size):
    actions = [act.action for act in workload.acts(size)]

    assert len(actions) == size
    assert actions.count("claim") - actions.count("release") == workload.live_claims(size)


def test_a_quick_run_measures_but_cannot_be_published(tmp_path):
    bench = (sys.executable, "-m", "bench", "--cache", tmp_path)

    done = Project(TOP).run(*bench, "api", "history", "--here", "--quick", "--sizes", "20")

    assert "| `claim, refused` |" in done.stdout and "| `doctor --full` |" in done.stdout
    assert "measure these first" in Project(TOP).run(*bench, "--publish", code=1).stderr
