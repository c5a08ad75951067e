"""Tables and shortcuts that several test files share."""

import importlib.util
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import tabtwin
from tabtwin.cli.main import app
from tabtwin.dataset.source import Source
from tabtwin.methods.registry import METHODS, is_private

OPEN_METHODS = [name for name in METHODS if not is_private(name)]
PRIVATE_METHODS = [name for name in METHODS if is_private(name)]
ROOT = Path(__file__).resolve().parent.parent


def need(present, what):
    """Skip without an optional tool, except in CI, where everything must run."""
    if not present:
        (pytest.fail if os.environ.get("TABTWIN_TEST_ALL") else pytest.skip)(f"{what} is not installed")


def need_module(name):
    need(importlib.util.find_spec(name), name)


def long(*values):
    """A case that only `make test-long` runs."""
    return pytest.param(*values, marks=pytest.mark.long)


def seeds(count):
    """Seeds from 0, of which all but the first are long."""
    return [0, *map(long, range(1, count))]


def crossed(first, second):
    """Every pair of values. A few pairs show each value, and the others are long."""
    quick = {(turn % len(first), turn % len(second)) for turn in range(max(len(first), len(second)))}
    return [
        (one, other) if (row, column) in quick else long(one, other)
        for row, one in enumerate(first)
        for column, other in enumerate(second)
    ]


def fit(data, method="chain", **options):
    """Any method with quick, seeded settings; a private one gets a large budget."""
    if method in PRIVATE_METHODS:
        options = {"epsilon": 30, "domain_from_data": True, "noise": tabtwin.SeededNoise(0), **options}
    if method == "adsgan":
        need_module("torch")
        options = {"settings": {"steps": 15}, **options}
    return tabtwin.fit(data, method, **{"seed": 0, **options})


def twin(data, method="chain", rows=None, **options):
    return fit(data, method, **options).sample(rows, seed=1)


def with_gaps(values, gone):
    return pl.Series(values).set(pl.Series(gone), None)


def share(values):
    return values.fill_null(False).mean()


def near(observed, expected, rows, deviations=4.5):
    """Whether a share is within sampling error of the expected one."""
    return abs(observed - expected) <= deviations * np.sqrt(expected * (1 - expected) / rows) + 1 / rows


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def run_process(*arguments, **environment):
    command = [sys.executable, "-m", "tabtwin", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def saved(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return Path(name)


def unpacked(model):
    model.save("model.tabtwin")
    with zipfile.ZipFile("model.tabtwin") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def shop_table(rows, seed=0):
    """A second kind of table: awkward names, a spike, skew, and a rare class."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=rows)
    plan = np.array(["free", "plus", "pro", "max"])[np.digitize(size + rng.normal(0, 0.6, rows), [-0.5, 0.4, 1.3])]
    spend = np.where(rng.random(rows) < 0.3, 0, np.exp(3 + size + rng.normal(0, 0.4, rows))).round(2)
    delay = rng.gamma(2, 3, rows)
    risk = 1.2 * size + 0.25 * delay + rng.normal(0, 0.7, rows)
    return pl.DataFrame(
        {
            "order id": [f"{number:012x}" for number in rng.choice(2**46, rows, replace=False)],
            "größe {cm}": (170 + 9 * size).round(1),
            "plan, type": plan,
            "spend [€]": spend,
            "delay:days": with_gaps(delay.round(3), rng.random(rows) < 0.1),
            "visits": rng.poisson(np.exp(1.5 + 0.5 * size)),
            "state?": np.array(["kept", "paused", "lost"])[np.digitize(risk, [1.8, 3.8])],
        }
    )


def source_of(data, schema):
    return Source.of(data, schema, tabtwin.ReadOptions())
