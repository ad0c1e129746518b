import csv
import io
import os
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from helpers import MACHINE, record
from tfmatrix import paths
from tfmatrix.model.description import Claimed
from tfmatrix.model.record import Sample
from tfmatrix.releases import catalogue, spec
from tfmatrix.report import claims, current, pages, summary, tables, upgrades, words
from tfmatrix.report.cells import cells_of

MINORS = [str(release) for release in spec.last_patches(catalogue.snapshot())]
HOSTILE = "=1+1 <script>alert(1)</script> [a](http://b) @c | \x1b[2J"


def test_a_slower_control_is_not_called_a_fix():
    cells = cells_of([record("2.15.1", 14, 1), record("2.16.2", 16, 10)])
    said = summary.sentence(cells)
    assert "fixed" not in said
    assert "on 2.16 the gap closes because the control costs more" in said
    assert "on 2.16 the control itself costs 10x its best" in said
    assert [cell.control_regressed for cell in cells] == [False, True]
    assert upgrades.nearest_cheaper(cells[0], cells) == []


def test_a_machine_that_drifts_neither_shows_nor_denies_a_fix():
    about = {"threshold": 1.25}
    cells = cells_of([record("2.0.4", 1.5, 1, about=about), record("2.1.4", 1.7, 1.7, about=about)])
    assert summary.sentence(cells) == "affected 2.0, worst 1.5x; the gap is gone on 2.1."


def test_a_workaround_that_turns_a_failure_into_a_warning_helps():
    symptoms = [{"warning": "changed"}, {"failure": "invalid"}]
    about = {"metric": "symptom", "symptoms": symptoms, "workarounds": {"cure": "the cure"}}
    warns, fails = (
        Sample(seen=["changed"]),
        Sample(seen=["changed"], failure="invalid", declared=True),
    )
    cells = cells_of(
        record(version, suspect, Sample(), about=about, others={"cure": warns})
        for version, suspect in (("2.4.4", warns), ("2.9.3", fails))
    )
    assert [(c.reason, c.workarounds[0].answer) for c in cells] == [
        ("changed", "does not help"),
        ("invalid", "helps"),
    ]


def test_a_cheaper_suspect_is():
    cells = cells_of([record("2.0.4", 6, 1), record("2.1.4", 1, 1)])
    assert summary.sentence(cells) == "affected 2.0, worst 6.0x; fixed by 2.1."
    assert upgrades.nearest_cheaper(cells[0], cells) == [cells[1]]
    assert [s.change for s in upgrades.shifts(cells, "2.1.4", "2.0.4")] == ["worse"]


@given(st.sets(st.sampled_from(MINORS), min_size=1))
def test_a_range_names_only_what_was_measured(versions):
    text = words.releases(versions).replace("-", "..")
    assert {str(release) for release in spec.select(text, catalogue.snapshot())} == versions


def test_26_releases_fit_80_columns():
    text = tables.terminal(cells_of(record(v, 100, name="eager-call-peak-memory") for v in MINORS))
    assert max(map(len, text.splitlines())) <= 80
    assert all(version in text for version in MINORS)


def test_machines_never_blend():
    other = MACHINE.model_copy(update={"cpu": "Slow CPU"})
    cells = cells_of([record("2.1.4"), record("2.9.3", 10, 10, machine=other)])
    assert not any(cell.control_regressed for cell in cells)
    assert len(list(tables.places(cells))) == 2


def test_an_outdated_scenario_is_marked_and_claims_nothing():
    cells = cells_of(*current.latest([record(name="recompile", suspect=9)]))
    assert tables.entry(cells[0]).endswith("~")
    assert summary.sentence(cells) == "outdated on 2.9."


@pytest.mark.parametrize(
    ("claimed", "standing"),
    [
        ({"on": "2.0", "not-on": "2.1"}, "confirmed"),
        ({"on": "2.0", "ratio": 50}, "partly"),
        ({"on": "2.0,2.1"}, "partly"),
        ({"on": "2.1"}, "contradicted"),
        ({"on": "2.1", "larger": True}, "not reproduced at this size"),
        ({"on": "2.4"}, "not settled"),
        ({"on": "2.0", "gpu": "all"}, "needs a GPU"),
    ],
)
def test_claims(claimed, standing):
    cells = cells_of([record("2.0.4", 6), record("2.1.4", 1)])
    assert claims.standing(Claimed(**claimed), cells) == standing


def test_users_text_stays_text():
    records = [record(name=HOSTILE, suspect=Sample(failure=HOSTILE)), record("2.1.4", name=HOSTILE)]
    cells = cells_of(records)
    page, picture = (pages.render(name, cells, records) for name in ("page.html", "heatmap.svg"))
    markdown = tables.markdown(cells)
    assert all("<script" not in text for text in (page, picture, markdown))
    assert all("\x1b" not in text for text in (page, markdown, tables.terminal(cells)))
    assert "](http" not in markdown.replace("\\]", "")
    assert ElementTree.fromstring(picture).tag.endswith("svg")
    assert not [
        v for row in csv.reader(io.StringIO(tables.csv(cells))) for v in row if v[:1] == "="
    ]


@pytest.mark.parametrize(("width", "scheme"), [(375, "dark"), (1300, "light")])
def test_the_page_in_a_browser(user, width, scheme):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium and not os.environ.get("TFMATRIX_TEST_ALL"):
        pytest.skip("there is no chromium on PATH")
    user.run("report", "--results", paths.REFERENCE, "--output=page.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": width, "height": 800}, color_scheme=scheme
        )
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((user.folder / "page.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (paper == "rgb(255, 255, 255)") is (scheme == "light")
        assert page.evaluate(
            "[...document.links].filter(a => !document.getElementById(a.hash.slice(1))).length"
        ) == 0  # fmt: skip
        page.click('nav a[href="#on-2.9.3"]')
        mine = page.locator(".panel:visible li", has_text="A validation set")
        assert "Nearest better release" in mine.inner_text()
        mine.locator("a").first.click()
        assert "tfmatrix matrix validation-overhead --tf 2.9.3" in page.inner_text(".panel:visible")
        assert len(requests) == 1
