"""The account never lets releases pass its cap, whatever becomes of a run."""

import errno
import itertools
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run

import tabtwin
from tabtwin.dp.account import Account, Release, Statement
from tabtwin.dp.budget import Budget

BOUNDS = {"x": (0, 1), "y": (0, 1)}
RESERVING = """
import os, signal, sys
from tabtwin import TabtwinError
from tabtwin.dp.account import Account, Release
from tabtwin.dp.budget import Budget
if sys.argv[1] == "killed":
    os.replace = lambda *names, **more: os.kill(os.getpid(), signal.SIGKILL)
granted = 0
for _ in range(40):
    try:
        Account.at("spent.json").reserve(Release(job="", unit="row", budget=Budget.requested(None, None, 0.125)))
        granted += 1
    except TabtwinError:
        pass
print(granted)
"""


def spend(**given):
    rng = np.random.default_rng(0)
    real = pl.DataFrame({"id": np.arange(4_000), "x": rng.random(4_000), "y": rng.random(4_000)})
    return tabtwin.regress(real, target="y", features=["x"], bounds=BOUNDS, account="spent.json", **given)


def release(mu):
    return Release(job="", unit="row", budget=Budget.requested(None, None, mu))


def test_releases_add_up_in_squares_and_one_past_the_cap_is_refused():
    tabtwin.account("spent.json", mu=1.1)
    spend(mu=0.6)
    spend(mu=0.8)
    with pytest.raises(tabtwin.TabtwinError, match=r"would pass the cap.*mu = 0\.458"):
        spend(mu=0.5)
    figures = tabtwin.account("spent.json").to_dict()
    assert figures["total"]["mu"] == pytest.approx(1)
    assert len(figures["releases"]) == 2


def test_a_run_may_take_the_whole_cap():
    tabtwin.account("spent.json", epsilon=8)
    spend(epsilon=8)
    assert 7.9 < tabtwin.account("spent.json").epsilon <= 8  # the delta for thresholds was not used
    assert "Nothing is left" in repr(tabtwin.account("spent.json"))


def test_rows_and_people_do_not_add_up():
    tabtwin.account("spent.json", mu=5)
    spend(mu=1, person="id", max_rows=3)
    with pytest.raises(tabtwin.TabtwinError, match="do not add up"):
        spend(mu=1)


def test_the_cap_stays():
    tabtwin.account("spent.json", mu=1)
    with pytest.raises(tabtwin.TabtwinError, match="cannot be changed"):
        tabtwin.account("spent.json", mu=2)


@pytest.mark.parametrize("text", [None, "", "null", "{}", '{"tabtwin_account": 2}'])
def test_nothing_is_spent_without_a_sound_account(text):
    if text is not None:
        Path("spent.json").write_text(text)
    with pytest.raises(tabtwin.TabtwinError, match="no account"):
        spend(mu=1)


def used_account():
    Path("spent.json").unlink(missing_ok=True)
    tabtwin.account("spent.json", epsilon=8)
    account = Account.at("spent.json")
    labels = account.fitted(Budget.requested(2, None, None), finds_labels=True)
    account.reserve(Release(job="", unit="row", budget=labels))
    account.reserve(release(0.5))
    return json.loads(Path("spent.json").read_text())


def check_damaged(text):
    Path("spent.json").write_text(text)
    result = run("account", "spent.json")
    assert (result.exit_code, "is damaged" in result.stderr) == (2, True)
    with pytest.raises(tabtwin.TabtwinError, match="is damaged"):
        Account.at("spent.json").reserve(release(0.01))
    assert Path("spent.json").read_text() == text


@pytest.mark.parametrize("figure", ["mu", "epsilon", "delta", "threshold_delta"])
def test_any_other_value_of_a_figure_is_damage(figure):
    sound = json.dumps(used_account())
    for place, value in itertools.product(range(3), [1e200, 10**400, 5e-324, -1, 0.3, math.nan, math.inf, "1", None]):
        document = json.loads(sound)
        [document["cap"], *(one["budget"] for one in document["releases"])][place][figure] = value
        if (figure, place, value) != ("threshold_delta", 1, 5e-324):  # as good as what it was, by the other figures
            check_damaged(json.dumps(document))


def test_an_account_that_no_run_could_have_left_is_damaged():
    document = used_account()
    first, second = document["releases"]
    check_damaged(json.dumps(document | {"releases": [second] * 100}))
    check_damaged(json.dumps(document | {"releases": [first, second | {"unit": "person"}]}))
    check_damaged(json.dumps(document | {"releases": [first | {"job": "\ud800"}]}))
    check_damaged(json.dumps(document)[:-1] + ', "releases": []}')
    check_damaged(json.dumps(document)[:-20])
    check_damaged("[" * 100_000)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_is_no_damage(encoding):
    Path("spent.json").write_text(json.dumps(used_account()), encoding=encoding)
    Account.at("spent.json").reserve(release(0.1))
    assert len(tabtwin.account("spent.json").to_dict()["releases"]) == 3


@pytest.mark.parametrize("delta", [1e-100, 1e-9, 0.5])
@pytest.mark.parametrize("cap", [{"epsilon": 1e-6}, {"epsilon": 1e6}, {"mu": 1e-6}, {"mu": 1e3}])
def test_an_account_at_the_limits_is_sound_when_spent(cap, delta):
    tabtwin.account("spent.json", delta=delta, **cap)
    account = Account.at("spent.json")
    asked = Budget.requested(cap.get("epsilon"), delta, cap.get("mu"))
    account.reserve(Release(job="", unit="row", budget=account.fitted(asked, finds_labels=False)))
    assert "Nothing is left" in repr(tabtwin.account("spent.json"))


def test_on_a_full_disk_no_noise_is_drawn(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    class Unused:
        private = False

        def __getattr__(self, name):
            pytest.fail(f"noise was drawn, by {name}")

    tabtwin.account("spent.json", mu=1)
    before = Path("spent.json").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(tabtwin.TabtwinError, match="No space"):
        spend(mu=0.5, noise=Unused())
    assert Path("spent.json").read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_leaves_it_sound_and_unlocked():
    tabtwin.account("spent.json", mu=1)
    assert subprocess.run([sys.executable, "-c", RESERVING, "killed"], check=False).returncode == -9
    Account.at("spent.json").reserve(release(0.5))
    assert tabtwin.account("spent.json").to_dict()["total"]["mu"] == 0.5


def test_runs_at_once_share_the_cap_exactly():
    tabtwin.account("spent.json", mu=1)
    runs = [subprocess.Popen([sys.executable, "-c", RESERVING, "whole"], stdout=subprocess.PIPE) for _ in range(3)]
    assert sum(int(one.communicate()[0]) for one in runs) == 64
    assert len(tabtwin.account("spent.json").to_dict()["releases"]) == 64


@given(st.lists(st.floats(0.01, 1.5), max_size=12))
def test_a_release_is_taken_exactly_if_it_fits(asked):
    statement = Statement(tabtwin_account=1, cap=Budget.requested(None, None, 1), releases=[])
    for mu in asked:
        total = math.hypot(statement.mu, mu)
        try:
            statement = statement.with_release(release(mu), Path("spent.json"))
            assert total < 1 + 1e-9
        except tabtwin.TabtwinError:
            assert total > 1


@given(st.floats(1, 10), st.floats(0.05, 0.9), st.booleans())
def test_a_run_may_ask_for_what_is_left(cap, share, finds_labels):
    Path("spent.json").unlink(missing_ok=True)
    tabtwin.account("spent.json", epsilon=cap)
    account = Account.at("spent.json")
    for epsilon, labels in [(cap * share, finds_labels), (None, False)]:
        asked = Budget.requested(epsilon or account.read().epsilon_left, None, None)
        account.reserve(Release(job="", unit="row", budget=account.fitted(asked, finds_labels=labels)))
    assert 0.98 * cap < account.read().epsilon <= cap
