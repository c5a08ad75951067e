"""Each piece of advice is pasted as it stands, and its finding is then gone."""

import json
import shlex
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fact_tables import log, roster, sales, trial
from support import run

import tabtwin
from tabtwin.dp.noise import SeededNoise

pytestmark = pytest.mark.usefixtures("quick_chain")
C = pl.col
COPULA = ["--method", "copula"]
OF_GROUPS = ("fact: group sizes", "fact: count")  # either may lead the facts that break together
UNRULY = "rules.discover = false"


def findings(words, schema):
    Path("schema.toml").write_text(schema)
    result = run(
        "synth", "real", "-o", "twin", "--seed", "0", "--force", "--json", "a.json", "--schema", "schema.toml", *words
    )
    assert result.exit_code == 0, result.output
    return [one for own in json.loads(Path("a.json").read_text())["findings"].values() for one in own]


def patients(rows=700):
    return trial(0, rows)["subjects"].drop("subject_id")


def doubtful():
    spots = np.random.default_rng(0).uniform(52, 53, (2, 100)).round(6)
    return patients().select("days", lat=pl.Series(np.tile(spots[0], 7)), lon=pl.Series(np.tile(spots[1], 7)))


def homes():
    return roster(0, 450).unique("hhcode", maintain_order=True)["area", "province", "weight"]


def remarks():
    words = np.random.default_rng(0).choice([f"{a}o{b}e" for a in "bdfgk" for b in "lmnprst"], (700, 8))
    return patients().with_columns(remark=pl.Series([" ".join(own) for own in words]))


def with_lookup():
    tables = trial(0, 200)
    return tables | {"levels": pl.DataFrame({"id": [1, 2, 3], "meaning": ["Not at all", "A little", "Very much"]})}


def stays():
    return patients().select("age", first=C("days"), last=C("days") + C("age").shuffle(0))


CASES = {
    "closer method": (lambda: roster(0)["height", "weight", "bmi"], ["--method", "independent"], UNRULY, "pairs"),
    "histories": (lambda: log(0), [*COPULA, "--person", "case"], "", "fact: group sizes"),
    "person": (lambda: log(0).with_columns(C("case").rank("dense") * 977), ["--no-person"], "", OF_GROUPS),
    "rule": (stays, ["--method", "independent"], UNRULY, "fact: order"),
    "category": (homes, COPULA, "", "fact: values"),
    "own values": (lambda: sales(0), COPULA, 'columns.seller.kind = "category"', "own values"),
    "lookup": (with_lookup, [], "", "fact: lookup"),
    "filler": (remarks, COPULA, "", "fact: words"),
    "doubt": (doubtful, COPULA, "", "person"),
}


@pytest.mark.parametrize("case", CASES)
def test_following_the_advice_mends_the_finding(case):
    make, words, schema, check = CASES[case]
    data = make()
    tabtwin.write(data if isinstance(data, dict) else {"table": data}, "real")
    before = [one for one in findings(words, schema) if one["check"].startswith(check)]
    flags, lines = before[0]["flags"], before[0]["schema"]
    assert (flags or lines) in before[0]["advice"]
    assert flags or tomllib.loads(lines)
    words = [word for word in words if word != "--no-person"]
    after = findings([*words, *shlex.split(flags)], f"{schema}\n{lines}")
    assert not [
        one for one in after if one["check"].startswith(check) and one["columns"][:1] == before[0]["columns"][:1]
    ]


def test_all_the_advice_for_one_table_can_be_pasted_together():
    real = stays().with_columns(half=C("age") // 30, pay=C("last").shuffle(1)).with_columns(net=C("pay") - C("age"))
    audit = tabtwin.audit(
        real[:500],
        real[:500]
        .select(pl.all().shuffle(0).sort(descending=True))
        .with_columns(C("first").shuffle(1), C("net").shuffle(2)),
        real[500:],
        estimator="linear",
    )
    lines = [one["schema"] for one in audit.to_dict()["findings"]["fidelity"]]
    assert len(tomllib.loads("\n".join(lines))["rules"]["keep"]) > 1


@pytest.mark.usefixtures("quick_marginals")
def test_the_advised_budget_mends_what_noise_broke():
    real = patients(4_000)

    def about_columns(epsilon):
        model = tabtwin.fit(real[:3_000], epsilon=epsilon, domain_from_data=True, noise=SeededNoise(0), seed=0)
        audit = tabtwin.audit(real[:3_000], model.sample(3_000, seed=0), real[3_000:], model=model, estimator="linear")
        return [one for one in audit.to_dict()["findings"]["fidelity"] if one["check"] == "marginals"]

    [finding] = about_columns(0.003)
    assert not about_columns(float(finding["flags"].removeprefix("--epsilon ")))
