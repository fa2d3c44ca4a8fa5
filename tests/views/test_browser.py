"""The report in headless Chromium."""

import pytest
from views import screens
from views.teams import morning
from workbench import until

pytestmark = pytest.mark.tools
TAB, ESCAPE, RIGHT = "\ue004", "\ue00c", "\ue014"
MARKUP = """</p></script><img src=x onerror="document.title='run'"><b id=made>{{ 7*7 }}</b>&amp;"""


@pytest.fixture(scope="module")
def browser():
    with screens.browser() as opened:
        yield opened


@pytest.fixture
def show(browser, tmp_path):
    def open_report(project, **how):
        project.ensemble("report", "--output", tmp_path / "report.html")
        browser.open(tmp_path / "report.html", **how)

    yield open_report
    assert browser.ask("/se/log", type="browser") == []


def test_the_filter_by_keyboard(unstarted, clock, browser, show):
    morning(unstarted, clock)
    show(unstarted)
    everything = browser.visible("[data-agents]")

    browser.press(f"{TAB}bob")
    assert browser.visible("#claims tbody code") == ["src/api/"]
    assert browser.visible(".lane .name") == ["sam", "alice", "bob"]
    assert browser.visible("#board .body") == ["Use UTC everywhere"]
    assert browser.visible("#requests .gist") == ["Limit login attempts"]
    # With a lane between them gone, an arrow still joins its two.
    top = "document.querySelector(arguments[0]).getBoundingClientRect()"
    arrow, sam, bob = (
        browser.value(top, selector)
        for selector in (".arrow", "[data-lane=sam] .line", "[data-lane=bob] .line")
    )
    assert (
        sam["top"] < arrow["top"] < sam["bottom"] and bob["top"] < arrow["bottom"] < bob["bottom"]
    )

    browser.press(f"{ESCAPE}{TAB}SRC/auth/part1.py")
    assert browser.visible("#claims tbody code") == ["src/auth/"]
    assert "src/auth/" in browser.visible(".tile h3 code")
    assert "docs/" not in browser.visible(".tile h3 code")
    assert browser.visible("#board .unmatched") == ["Nothing here matches the filter."]

    browser.press(f"{ESCAPE}{TAB}drafts searchable")
    assert browser.visible("#events li span") == ["carol asks sam: Should drafts be searchable?"]
    assert browser.visible("#requests .gist") == ["Index search", "Should drafts be searchable?"]

    browser.press(ESCAPE)
    until(lambda: browser.visible("[data-agents]") == everything)
    browser.value("document.getElementById('lanes').focus()")
    browser.press(RIGHT)
    assert "alice holds src/auth/: rework token refresh" in browser.visible("#detail")[0]


def test_markup_stays_text(project, browser, show):
    odd = project.worktree("odd", branch='<i>"x"</i>')
    odd.commit({'<u title="a">/file.py': "\n"})
    ledger = odd.ledger()
    ledger.claim('<u title="a">/', reason=MARKUP)
    asked = ledger.send("sam", MARKUP, claims=['<u title="a">/']).id
    ledger.note(MARKUP, about=asked)
    project.ledger().blocked(ledger.send("sam", MARKUP).id, reason=MARKUP)
    show(odd)
    assert browser.visible("#board .body") == browser.visible(".thread .body") == [MARKUP]
    assert '<u title="a">/' in browser.visible(".tile h3 code")
    assert (
        browser.value("document.querySelectorAll('img, u, #made, [onerror], code i').length") == 0
    )
    assert browser.value("[document.title, document.scripts.length]") == [
        "project · ensemble report",
        1,
    ]


@pytest.mark.parametrize(("size", "width"), [(0, 1400), (3, 390), (50, 1024)])
def test_both_themes_and_no_sideways_scrolling(unstarted, clock, browser, show, size, width):
    morning(unstarted, clock, size) if size else unstarted.ledger().init()
    paper = "getComputedStyle(document.body).backgroundColor"
    show(unstarted, width=width)
    light = browser.value(paper)
    assert browser.value("document.documentElement.scrollWidth") == width
    show(unstarted, width=width, scheme="dark")
    assert browser.value(paper) != light
    browser.press(TAB * 5 + " ")
    assert browser.value(paper) == light
