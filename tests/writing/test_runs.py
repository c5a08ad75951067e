"""Two runs at once, and what a run says when it stops."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import fit, run
from writing_tables import everything, people, shop_model

import tabtwin
from tabtwin import drafts, locks
from tabtwin.claims import claimed_path
from tabtwin.jobs import synth

SYNTH = ["synth", "real.csv", "-o", "twin.csv", "--method", "copula", "--rows", 7]
HOLDER = """
import sys
from tabtwin import claims, locks

locks._has_folder_locks = lambda folder: sys.argv[1] == "True"
with claims.claimed_path("twin.csv"):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(params=[True, False][sys.platform != "linux" :], ids="folder lock {}".format)
def has_folder_locks(request, monkeypatch):
    monkeypatch.setattr(locks, "_has_folder_locks", lambda folder: request.param)
    return request.param


@pytest.fixture
def _real():
    tabtwin.write(people(), "real.csv")


@pytest.mark.usefixtures("has_folder_locks")
@pytest.mark.parametrize("name", ["twin", "twin.xlsx", "twin.sqlite"])
def test_a_second_run_is_refused_under_any_spelling_and_only_while_the_first_lasts(name):
    Path("link").symlink_to(".")
    with claimed_path(name):
        for spelling in (name, f"link/{name}", Path(name).resolve()):
            with pytest.raises(tabtwin.TabtwinError, match="Another run"):
                shop_model().write(spelling, people=7, replace=True)
        shop_model().write(f"other-{name}", people=7)
    shop_model().write(name, people=7)
    assert {path.name for path in Path().iterdir()} == {"link", name, f"other-{name}"}


def test_a_killed_run_holds_nothing(has_folder_locks):
    command = [sys.executable, "-c", HOLDER, str(has_folder_locks)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(tabtwin.TabtwinError, match="Another run"):
            tabtwin.write(people(), "twin.csv")
        holder.kill()
    tabtwin.write(people(), "twin.csv")
    assert list(everything()) == ["twin.csv"]


def during(monkeypatch, owner, name, action):
    work = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments, **options: (action(), work(*arguments, **options))[1])


@pytest.mark.usefixtures("_real")
def test_synth_holds_every_output_while_it_fits(monkeypatch):
    tried = []

    def other_runs():
        for name in ("twin.csv", "twin.report.html", "figures.json"):
            with pytest.raises(tabtwin.TabtwinError, match="Another run"), claimed_path(name):
                pass
            tried.append(name)
        raise KeyboardInterrupt

    during(monkeypatch, synth, "opened", other_runs)
    assert run(*SYNTH, "--json", "figures.json").stderr.endswith("Stopped. No output was written.\n")
    assert (len(tried), list(everything())) == (3, ["real.csv"])


@pytest.mark.usefixtures("_real")
@pytest.mark.parametrize("name", ["twin.csv", "twin.report.html"])
def test_a_file_that_is_saved_during_the_fit_survives(name, monkeypatch):
    during(monkeypatch, synth, "opened", lambda: Path(name).write_text("mine"))
    result = run(*SYNTH)
    assert (result.exit_code, Path(name).read_text()) == (2, "mine")
    assert ("Written whole before that: twin.csv." in result.stderr) == (name != "twin.csv")


@pytest.mark.usefixtures("_real")
@pytest.mark.parametrize(("owner", "name"), [(drafts.FileDraft, "publish"), (synth, "in_order")])
def test_an_interrupt_during_or_after_the_publication_says_that_the_twin_is_written(owner, name, monkeypatch):
    during(monkeypatch, owner, name, lambda: os.kill(os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        result = run(*SYNTH)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (result.exit_code, tabtwin.read("twin.csv").height) == (130, 7)
    assert result.stderr.endswith("Stopped. Written whole before that: twin.csv.\n")


def test_a_publication_that_is_cut_short_claims_neither_outcome(monkeypatch):
    def insist():
        raise KeyboardInterrupt

    fit(people(), "copula").save("model.tabtwin")
    during(monkeypatch, drafts.FileDraft, "publish", insist)
    said = run("sample", "model.tabtwin", "-o", "twin.csv").stderr
    assert said.endswith("Stopped. twin.csv was being published, so check what it holds.\n")
