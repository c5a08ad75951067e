import functools
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import need

import tabtwin

HOSTILE = ["<script>document.title='run'</script>", '"><img src=x onerror=alert(1)>', "{{ 7*7 }}", "w" * 150]
# The page allows no script, so it is measured from outside, in a frame of the width under test.
MEASURE = """<iframe id=f style="width:WIDTHpx;height:800px" srcdoc="PAGE"></iframe><pre id=o></pre><script>
f.onload = () => { const d = f.contentDocument; o.textContent = JSON.stringify({
  overflow: d.documentElement.scrollWidth - d.documentElement.clientWidth, text: d.body.innerText,
  foreign: d.querySelectorAll('script,img,link,iframe').length, plots: d.querySelectorAll('svg').length }) }</script>"""


@functools.cache
def hostile_audit():
    rng, rows = np.random.default_rng(0), 900
    size = rng.normal(size=rows)
    columns = {name: size + rng.normal(0, 0.3, rows) for name in HOSTILE}
    real = pl.DataFrame(
        {
            **columns,
            "label": np.array(HOSTILE)[np.digitize(size, [-1, 0, 1])],
            "email": [f"p{at}@example.org" for at in range(rows)],
        }
    )
    real = real.with_columns(real["label"].scatter(0, "one-of-a-kind"))
    shuffled = pl.DataFrame([column.shuffle(at) for at, column in enumerate(real[:300].get_columns())])
    return real, tabtwin.audit(real[:300], shuffled, real[300:], target="label")


def test_the_page_is_self_contained_and_prints_no_real_row():
    real, audit = hostile_audit()
    page = audit.to_html("report.html")
    assert Path("report.html").read_text(encoding="utf-8") == page
    assert not re.search(r"https?:|<script|<img|<link|url\(", page)
    for text in (page, audit.to_json(), repr(audit)):
        assert "one-of-a-kind" not in text
        assert "@example.org" not in text
        assert sum(f"{value:.6g}" in text for value in real[HOSTILE[0]][:300]) < 5  # a figure may match by chance


def test_the_page_says_what_to_do_and_shows_itself_in_a_notebook():
    audit = hostile_audit()[1]
    advice = [one["advice"] for findings in audit.to_dict()["findings"].values() for one in findings if one["advice"]]
    assert advice
    assert all(text in html.unescape(audit.to_html()) for text in advice)
    assert audit._repr_html_().startswith("<iframe sandbox srcdoc=")


@pytest.mark.parametrize("width", [360, 1200])
def test_in_a_browser_names_stay_text_and_nothing_overflows(width, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    need(browser, "Chromium")
    outer = MEASURE.replace("WIDTH", str(width)).replace("PAGE", html.escape(hostile_audit()[1].to_html()))
    Path("outer.html").write_text('<meta charset="utf-8">' + outer, encoding="utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (getattr(os, "geteuid", lambda: 1)() == 0)]
    shown = subprocess.run(
        [browser, *flags, "--dump-dom", (tmp_path / "outer.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    seen = json.loads(html.unescape(re.search(r'<pre id="o">(.*?)</pre>', shown.stdout, re.S)[1]))
    assert (seen["overflow"], seen["foreign"]) == (0, 0)
    assert seen["plots"] >= 8
    assert all(name in seen["text"] for name in HOSTILE)


def test_no_rule_in_a_report_spells_out_one_persons_words():
    rng = np.random.default_rng(0)
    rows = []
    for person in range(300):
        reason = "completed" if person % 6 else f"left for town {person // 12}"
        day, steps = int(rng.integers(900)), ["visit"] * int(rng.integers(2, 5))
        rows += [(f"P{person:03}", day + 30 * at, step) for at, step in enumerate([*steps, reason])]
        rows.append((*rows[-1][:2], "closed"))
    real = pl.DataFrame(rows, ["patient_id", "day", "step"], orient="row")
    parts = [real.filter(pl.col("patient_id").str.slice(1).cast(int) % 5 % 4 == side) for side in range(3)]
    schema = {"columns": {"step": {"kind": "category"}}}
    audit = tabtwin.audit(*parts, schema=schema, person="patient_id", order="day", estimator="linear")
    assert "left for" not in audit.to_html() + str(audit.to_dict())


def test_a_holdout_whose_dates_are_partly_unreadable_is_audited():
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2020, 10, 26), eager=True).shuffle(0).cast(pl.String)
    real = pl.DataFrame({"day": days, "x": np.arange(300) % 17})
    holdout = real[200:].with_columns(day=pl.when(pl.col("x") < 8).then(pl.lit("long ago")).otherwise("day"))
    for name, rows in {"train": real[:100], "twin": real[100:200], "holdout": holdout}.items():
        rows.write_csv(f"{name}.csv")
    assert tabtwin.audit("train.csv", "twin.csv", "holdout.csv").to_dict()["rows"]["holdout"] == 100
