"""The report's page: its contents, downloads and terms, and its width in a browser."""

import ast
import base64
import hashlib
import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import ROOT, SPREAD, job

import wmlab
from wmlab.analysis.tables import Block, Table
from wmlab.core.description import Measure
from wmlab.reporting.measure_terms import meaning_of
from wmlab.reporting.page import Page, PageSection, notices_of_report, write_report
from wmlab.reporting.table_layout import fitted_to_page, table_entry

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
ESTIMATE = "-1.23e-05 [-4.56e-05, 0.000789]"
NARROW = Block(["Measure", "a", "b"], [["Test MSE", ESTIMATE, ESTIMATE]])
WIDE = Block(
    ["Measure", *(f"model.hidden={size} gating=sub" for size in range(12)), "W" * 150],
    [[f"Test MSE at distractors={level}", *[ESTIMATE] * 12, "a_long_name_" * 20] for level in range(3)],
)
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def figure(name, inches=6):
    return {"name": name, "title": name, "caption": "", "inches": str(inches), "png": PIXEL, "pdf": "", "csv": ""}


def section(title, figures=(), block=NARROW, **fields):
    return PageSection(title, "wmlab", list(figures), [Table("Means", "", [block])], **fields)


def written(page, files=None):
    return write_report(Path(), page, files or {}).read_text(encoding="utf-8")


def test_a_wide_table_is_split_with_its_labels_repeated_and_no_column_lost():
    assert fitted_to_page(NARROW) == [(NARROW, False)]
    parts = [part.block for part in fitted_to_page(WIDE)]
    assert len(parts) > 2
    assert all([row[0] for row in part.rows] == [row[0] for row in WIDE.rows] for part in parts)
    assert [column for part in parts for column in part.columns[1:]] == WIDE.columns[1:]


def test_an_entry_keeps_its_interval_whole_and_its_text_as_text():
    assert table_entry("× 2 [1, 3e-05] <b>") == (
        '<span class="n">× 2 <span class="interval">[1, 3e-05]</span></span> &lt;b&gt;'
    )


def test_the_contents_link_to_every_section_and_no_two_downloads_share_a_name():
    sections = [section(title, terms={"Member": "A network.", "Learned": title}) for title in ("A <b>", "A <b>!", "B")]
    page = written(Page("Title", [], sections), {"methods.txt": "We trained <i>10</i> networks.\n"})
    links = re.findall(r'<li><a href="#(.*?)">(.*?)</a>', page)
    headings = ["1. A &lt;b&gt;", "2. A &lt;b&gt;!", "3. B", "Terms and measures", "Methods"]
    assert [text for _, text in links] == headings
    assert all(f'<h2 id="{anchor}">{text}</h2>' in page for anchor, text in links)
    assert re.findall(r'download="(.*?)"', page) == ["1_a_b-means.tex", "2_a_b-means.tex", "3_b-means.tex"]
    assert (page.count("<dt>Member</dt>"), page.count("<dt>Learned</dt>")) == (1, 3)
    assert "<p>We trained &lt;i&gt;10&lt;/i&gt; networks.</p>" in page


def test_a_report_with_verdicts_folds_away_only_the_figures_that_no_verdict_links_to():
    sections = [section("A", map(figure, ["first", "linked"]))]
    page = Page("Title", [], sections, answer=["It holds."], opening='<a href="#linked">Figure</a>')
    shown, _, folded = html.unescape(written(page)).partition('<details class="further">')
    assert ('id="linked"' in shown, 'id="first"' in folded, "<table" in folded) == (True, True, True)
    assert '<details class="further">' not in written(replace(page, answer=[], opening=""))


def test_many_unfinished_jobs_do_not_bury_the_one_that_failed():
    unfinished = {f"job {number}": "it has not started" for number in range(100)} | {"last": "it broke"}
    page = written(Page("Title", [], [], unfinished))
    assert (page.count("<li>"), "<b>last</b>: it broke" in page, "97 more" in page) == (5, True, True)


def test_the_warnings_of_a_page_are_read_back_for_mlflow():
    written(Page("Title", [], [section("A", notes=["Mind <this> & that."])]))
    assert notices_of_report(Path()) == ["Mind <this> & that."]


def declared_labels():
    """Yield each label that wmlab's source gives to a `Measure` as plain text."""
    for path in (ROOT / "wmlab").rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if "Measure(" not in source or "studies" in path.parts or path.name == "fitting.py":  # these have their own
            continue
        for node in ast.walk(ast.parse(source)):
            is_measure = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Measure"
            if is_measure and len(node.args) > 1 and isinstance(node.args[1], ast.Constant):
                yield node.args[1].value


def test_every_built_in_measure_is_defined_and_a_users_own_is_not_given_a_meaning():
    labels = set(declared_labels())
    assert len(labels) > 40
    assert [label for label in labels if not meaning_of(Measure("name", label))] == []
    assert meaning_of(Measure("n_back_accuracy", "n_back: accuracy")) == "The proportion of correct responses."
    assert meaning_of(Measure("kappa", "Shifts of dimension")) == meaning_of(Measure("loss")) == ""
    assert "mean squared error" in wmlab.Results([job(SPREAD)]).sections[0].terms(in_full=False)["Test MSE"]


# This runs in a frame like that of MLflow's preview. It follows the last link of the contents, and measures the page.
MEASURING = """addEventListener("load", () => {
  document.querySelector("nav li:last-child a").click();
  const all = (selector) => [...document.querySelectorAll(selector)];
  const lines = (node) => { const range = new Range(); range.selectNode(node); return range.getClientRects().length; };
  parent.postMessage({
    page: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    scrolling: all(".scroll").filter((box) => box.scrollWidth > box.clientWidth).length,
    split_intervals: all(".interval").filter((interval) => lines(interval.firstChild) > 1).length,
    downloads: all("a[download]").filter((link) => link.checkVisibility()).length,
    followed_link: scrollY > 0,
  }, "*");
});"""
FRAMES = """<pre id="measured"></pre><script>
for (const [name, [width, page]] of Object.entries(PAGES)) {
  const frame = Object.assign(document.createElement("iframe"), { width, sandbox: "allow-scripts" });
  addEventListener("message", (event) => {
    if (event.source === frame.contentWindow) measured.append(JSON.stringify([name, event.data]) + "\\n");
  });
  document.body.append(frame);
  frame.getBoundingClientRect();  // so that the frame has its size before the page loads
  frame.src = URL.createObjectURL(new Blob([page], { type: "text/html" }));
}</script>"""


def measured_in_chromium(pages):
    """Show each page in a frame of its width, and return what was measured there."""
    digest = base64.b64encode(hashlib.sha256(MEASURING.encode()).digest()).decode()
    measuring_pages = {
        name: (width, page.replace("script-src", f"script-src 'sha256-{digest}'") + f"<script>{MEASURING}</script>")
        for name, (width, page) in pages.items()
    }
    Path("frames.html").write_text(FRAMES.replace("PAGES", json.dumps(measuring_pages).replace("<", "\\u003c")))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --disable-site-isolation-trials --user-data-dir=profile"
    flags += " --virtual-time-budget=5000 --dump-dom"
    if os.name == "posix" and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = [CHROMIUM, *flags.split(), Path("frames.html").absolute().as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    return dict(map(json.loads, re.search(r'id="measured">(.*?)</pre>', document, re.DOTALL)[1].splitlines()))


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_a_wide_report_fits_a_screen_and_a4_paper_and_works_in_mlflows_frame(monkeypatch):
    long_name = "a_name_without_spaces_" * 10
    sections = [section(long_name, [figure("wide", inches=20)], WIDE, tags=[long_name]), section("Last")]
    page = Page(long_name, [long_name], sections)
    fitting = written(page)
    monkeypatch.setattr("wmlab.reporting.table_layout._PAGE_WIDTH", 1000)
    overflowing = written(page)
    a4 = 695  # pixels between the margins, which is less than on Letter paper
    measured = measured_in_chromium(
        {
            "screen": (1280, fitting),
            "paper": (a4, fitting.replace("@media print", "@media all").replace("@media screen", "@media print")),
            "phone": (360, fitting),
            "overflowing": (1280, overflowing),
            "overflowing paper": (a4, overflowing.replace("@media print", "@media all")),
        }
    )
    right = {"page": 0, "scrolling": 0, "split_intervals": 0, "downloads": 0, "followed_link": True}
    assert measured["screen"] == measured["paper"] == right
    assert measured["phone"]["page"] == 0
    assert measured["overflowing"]["scrolling"] > 0
    assert measured["overflowing paper"]["page"] > 0
