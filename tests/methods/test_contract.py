import dataclasses
import functools
import re

import contract
import numpy as np
import pytest
from support import OPEN_METHODS, PRIVATE_METHODS, ROOT, fit, saved, unpacked

import tabtwin
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.model import FittedModel
from tabtwin.methods.protocol import Draw
from tabtwin.methods.registry import METHODS

REAL = tabtwin.example_table(1_500)
EVERY_METHOD = [*OPEN_METHODS, *PRIVATE_METHODS]


@functools.cache
def fitted(method):
    if method == "published kmsi":
        return fit(REAL, "kmsi", settings={"published": True, "step_merging": True, "trials": 1})
    return fit(REAL, method, target="readmitted")


def test_the_manuals_generator_takes_one_file_and_one_line(monkeypatch):
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    saved("one_factor.py", re.search(r"(?s)```python\n(# src/tabtwin/methods/one_factor.py.*?)```", page)[1])
    monkeypatch.syspath_prepend(".")
    monkeypatch.setitem(METHODS, "one_factor", "one_factor:ONE_FACTOR")
    model = fit(REAL, "one_factor", settings={"shrinkage": "0.1"})
    assert "shrinkage=0.1" in model.inspect()
    for check in contract.CHECKS:
        check(model, REAL)


@pytest.mark.parametrize("check", contract.CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("method", [*EVERY_METHOD, "published kmsi"])
def test_every_generator_keeps_the_contract(method, check):
    check(fitted(method), REAL)


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_the_same_seed_fits_the_same_bytes(method):
    assert unpacked(fit(REAL, method, target="readmitted")) == unpacked(fitted(method))


@pytest.mark.parametrize("method", [name for name in EVERY_METHOD if name != "independent"])
def test_dependence_is_learned(method):
    def correlation(frame):
        return np.corrcoef(frame["age"], frame["systolic"])[0, 1]

    model = fit(REAL, method, target="systolic") if method == "binagg" else fitted(method)
    assert correlation(model.sample(3_000, seed=0)) == pytest.approx(correlation(REAL), abs=0.15)


@dataclasses.dataclass(frozen=True)
class Broken:
    inner: object
    fault: str
    age: int

    def draw(self, marginals, rows, rng, given):
        values, weights = self.inner.draw(
            marginals, rows, np.random.default_rng() if self.fault == "unseeded" else rng, given
        )
        if self.fault == "collapsed":
            values[:] = values[:, :1]
        if self.fault == "out of range":
            values[self.age] += 200
        return Draw(values, weights)


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("unseeded", contract.obeys_the_seed_and_leaves_global_state_alone),
        ("unseeded", contract.gives_the_same_rows_in_any_batches),
        ("collapsed", contract.keeps_the_marginals),
        ("out of range", contract.stays_in_the_domain),
    ],
)
def test_the_contract_fails_a_broken_generator(fault, check):
    model = fitted("copula").fitted.lone.table
    broken = Broken(model.generator, fault, *model.variables.positions_of(["age"]))
    with pytest.raises(AssertionError):
        check(
            tabtwin.Model(
                FittedModel.of_lone(
                    TableGenerator(table=dataclasses.replace(model, generator=broken)), rows=REAL.height
                )
            ),
            REAL,
        )
