"""Tick-all answers, JSON, lists and structs keep their parts' shares and relations."""

import datetime
import json
import re
import tomllib
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from export_tables import export, made, rank_correlation, sizes
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fit, near, run, share

import tabtwin
from tabtwin.dp.source import open_source
from tabtwin.io.formats import as_table
from tabtwin.schema.resolve import retyped
from tabtwin.schema.spec import Schema
from tabtwin.schema.toml_file import as_schema
from tabtwin.tables.splitting import joined
from tabtwin.tables.table import ReadOptions

ROWS = 900
ILLS = ["gout", "asthma", "back pain", "diabetes", "eczema", "migraine"]


def ticks(at_least_one=False):
    """Gout follows the size, and asthma and eczema go together."""
    rng = np.random.default_rng(3)
    chosen = rng.random((ROWS, 6)) < [0, 0.3, 0.2, 0.1, 0, 0.25]
    chosen[:, 0] = sizes(ROWS) + rng.normal(0, 0.4, ROWS) > 0.6
    chosen[:, 4] = rng.random(ROWS) < np.where(chosen[:, 1], 0.7, 0.05)
    if at_least_one:
        empty = np.flatnonzero(~chosen.any(axis=1))
        chosen[empty, rng.integers(2, 4, len(empty))] = True
    return [[ill for ill, is_chosen in zip(ILLS, row, strict=True) if is_chosen] for row in chosen]


def check_ticks(real, twin, x):
    for ill in ILLS:
        assert near(np.mean([ill in one for one in twin]), np.mean([ill in one for one in real]), ROWS)
    assert all(one == [ill for ill in ILLS if ill in one] for one in twin)
    assert rank_correlation(["gout" in one for one in twin], x) > 0.55
    assert np.mean(["eczema" in one for one in twin if "asthma" in one]) > 0.55


@pytest.mark.parametrize(("separator", "at_least_one"), [(";", False), (", ", True), ("|", False)])
def test_tick_all_answers(separator, at_least_one):
    real = ticks(at_least_one)
    cells = [separator.join(one) for one in real]
    cells[0] = separator.join(["gout", "Fabry disease"])
    result = made(export(cells), "chain")
    assert result.texts.columns == ["v", "x", "g"]
    twin = [text.split(separator) if text else [] for text in result.texts["v"]]
    check_ticks(real, twin, result.texts["x"])
    assert all(twin) == at_least_one
    assert "'Fabry disease'" in result.notes
    assert not result.holds("Fabry")


def test_conditions_and_completion_reach_the_options():
    model = fit(export([";".join(one) for one in ticks()]))
    assert model.sample(50, where={"v[gout]": True})["v"].str.contains("gout").all()
    assert set(model.sample(20, where={"v": "gout;eczema"})["v"]) == {"gout;eczema"}
    completed = model.complete(pl.DataFrame({"v": ["asthma;gout", "migraine"] * 100}), seed=0)
    assert completed["v"][:2].to_list() == ["asthma;gout", "migraine"]
    assert completed["x"][::2].mean() > completed["x"][1::2].mean() + 8
    with pytest.raises(tabtwin.TabtwinError, match=r"modelled as its parts: 'v\[gout\]'"):
        model.sample(balance="v")


def test_a_target_or_a_declared_category_stays_whole():
    path = export([";".join(one) for one in ticks()])
    assert made(path, target="v").kind() == "category"
    assert made(path, schema={"columns": {"v": {"kind": "category"}}}).kind() == "category"


def test_an_option_or_a_field_of_one_person_does_not_leave():
    cells = [";".join([*one, "kuru"] if row < 9 else one) for row, one in enumerate(ticks())]
    objects = [json.dumps({"n": row % 7} | ({"implant": 1} if row < 9 else {})) for row in range(ROWS)]
    result = made(export(cells, extra=objects, patient_id=[f"P{row // 9}" for row in range(ROWS)]))
    assert not result.holds("kuru")
    assert not result.holds("implant")
    assert "'kuru'" in result.notes


def test_lists_of_people_and_pairs_of_places_are_no_options():
    rng = np.random.default_rng(0)
    staff = [
        f"{given} {family}" for given in ("Mary", "James", "Linda", "Paul") for family in ("Smith", "Jones", "Hall")
    ]
    places = [f"{rng.choice(list('ABCDEFGH'))}ton, {rng.choice(['TX', 'OH', 'NY'])}" for _ in range(ROWS)]
    result = made(export([";".join(rng.choice(staff, rng.integers(1, 4), replace=False)) for _ in places], at=places))
    assert not any(name in text for name in staff for text in result.texts["v"].drop_nulls().unique() if ";" in text)
    assert list(result.model.to_dict()["columns"]) == ["v", "x", "g", "at"]


@pytest.mark.parametrize("template", ["{:.0f}/{:.0f}", "({:.4f}, -{:.4f})", "{:.0f} x {:.0f} cm"])
def test_two_numbers_in_a_cell(template):
    cells = [
        template.format(125 + 15 * size, 80 + 8 * size + 3 * own)
        for size, own in zip(sizes(), sizes(seed=5), strict=True)
    ]
    path = export(cells)
    twin = made(path, schema=tomllib.loads(tabtwin.draft_schema(path))).texts
    assert set(twin["v"].str.replace_all(r"\d+", "0")) == {re.sub(r"\d+", "0", cells[0])}
    first, second = twin["v"].str.extract_groups(r"([\d.]+)[^\d.]+([\d.]+)").struct.unnest()
    assert min(rank_correlation(first, second), rank_correlation(first, twin["x"])) > 0.85


def records():
    rng = np.random.default_rng(2)
    return [
        {
            "plan": "pro" if size > 0.5 else "free",
            "score": round(100 + 20 * size, 1),
            "user": {"email": f"person{row}@mail.test", "verified": bool(rng.random() < 0.8)},
            "ills": ills,
            "note": 'say "hi"' if rng.random() < 0.3 else None,
        }
        for row, (size, ills) in enumerate(zip(sizes(ROWS), ticks(), strict=True))
    ]


def check_records(twin, x):
    assert {tuple(one) for one in twin} == {("plan", "score", "user", "ills", "note")}
    assert rank_correlation([one["score"] for one in twin], x) > 0.85
    assert np.mean([(one["plan"] == "pro") == (one["score"] > 110) for one in twin]) > 0.93
    assert near(np.mean([one["user"]["verified"] is True for one in twin]), 0.8, ROWS)
    assert near(np.mean([one["note"] == 'say "hi"' for one in twin]), 0.3, ROWS)
    assert all(one["user"]["email"].endswith("@example.org") for one in twin)
    check_ticks(ticks(), [list(one["ills"]) for one in twin], x)


def test_json_objects_in_a_text_file():
    cells = [json.dumps(one) for one in records()]
    twin = made(export(cells), "chain").texts
    check_records([json.loads(text) for text in twin["v"]], twin["x"])
    cells[5] = '{"plan": "pro", "sco'
    assert "1 cell(s) that cannot be read" in made(export(cells)).notes


def test_parquet_structs_and_lists_keep_their_types():
    rng = np.random.default_rng(0)
    start = datetime.date(2024, 1, 1)
    real = pl.DataFrame(
        {
            "v": records(),
            "x": sizes(ROWS),
            "readings": [
                None if row % 9 == 0 else [round(size + step, 2) for step in range(row % 4)]
                for row, size in enumerate(sizes(ROWS))
            ],
            "pair": pl.Series(rng.integers(0, 9, (ROWS, 2)), dtype=pl.Array(pl.Int16, 2)),
            "visits": [[{"on": start + datetime.timedelta(int(day))}] for day in rng.integers(0, 300, ROWS)],
        }
    )
    real.write_parquet("real.parquet")
    result = run("synth", "real.parquet", "-o", "twin.parquet", "--seed", 0, "--json", "audit.json")
    twin = pl.read_parquet("twin.parquet")
    assert twin.schema == real.schema
    check_records(twin["v"].to_list(), twin["x"])
    assert near(share(twin["readings"].list.len() == 3), share(real["readings"].list.len() == 3), ROWS)
    assert near(twin["readings"].null_count() / ROWS, 1 / 9, ROWS)
    assert rank_correlation(twin["readings"].list.first(), twin["x"]) > 0.9
    assert "5 columns" in result.stdout
    assert "Privacy   FAIL" not in result.stdout


def test_lists_and_dicts_in_pandas():
    twin = fit(pd.DataFrame({"v": records(), "x": sizes(ROWS)})).sample(seed=0)
    check_records(twin["v"].tolist(), twin["x"].tolist())


def test_the_audit_compares_the_parts_and_finds_a_leak_in_one():
    real = pl.read_csv(export([json.dumps(one) for one in records()]))
    shuffled = real[300:600].with_columns(pl.col("v").shuffle(0))
    assert "v.score ~ x" in str(tabtwin.audit(real[:300], shuffled, real[600:]).to_dict()["findings"])
    leaky = real[300:600].with_columns(pl.col("v").str.replace(r"person[345]", "person1"))
    assert "v.user.email" in str(tabtwin.audit(real[:300], leaky, real[600:]).to_dict()["findings"]["privacy"])


def test_a_draft_declares_the_parts_also_for_a_budget(quick_marginals):
    ages = ["refused" if row % 5 == 0 else str(20 + row % 60) for row in range(ROWS)]
    path = export([json.dumps(one) for one in records()], ills=[";".join(one) for one in ticks()], age=ages)
    draft = tomllib.loads(tabtwin.draft_schema(path))
    assert draft["columns"]["ills"] == {"split": ";"}
    public = {name: own | {"from_data": False} for name, own in draft["columns"].items() if name != "ills[eczema]"}
    some = public | {name: draft["columns"][name] for name in ("v.score", "age")}
    for method, columns in [
        ("copula", draft["columns"]),
        *(("marginals", one) for one in (draft["columns"], public, some)),
    ]:
        options = {"domain_from_data": False} if method == "marginals" else {}
        twin = made(path, method, schema={"columns": columns}, **options).texts
        assert near(share(twin["ills"].str.contains("asthma")), 0.3, ROWS)
        assert twin["ills"].str.contains("eczema").any() == ("ills[eczema]" in columns)
        assert near(np.mean([json.loads(text)["user"]["verified"] for text in twin["v"]]), 0.8, ROWS)
        assert near(share(twin["age"] == "refused"), 0.2, ROWS)


def test_a_uuid_is_an_identifier_and_a_dropped_column_may_hold_anything():
    rng = np.random.default_rng(0)
    real = pl.DataFrame({"ref": [uuid.UUID(bytes=rng.bytes(16), version=4).bytes for _ in range(200)], "n": sizes(200)})
    twin = fit(real, "copula").sample(seed=0)
    assert {uuid.UUID(bytes=value).version for value in twin["ref"]} == {4}
    assert not set(twin["ref"]) & set(real["ref"])
    odd = real.with_columns(spans=pl.Series([[datetime.timedelta(1)]] * 200), scan=pl.Series([bytes(200_000)] * 200))
    odd.write_parquet("odd.parquet")
    with pytest.raises(tabtwin.TabtwinError, match=r"'spans'.*not supported"):
        fit("odd.parquet")
    dropped = {"columns": {"spans": {"kind": "drop"}, "scan": {"kind": "drop"}}}
    assert fit("odd.parquet", "copula", schema=dropped).sample().columns == ["ref", "n"]


CELLS = st.sampled_from(
    ['{"n": 1, "l": ["a"]}', '{"n": "x", "l": 3}', "[1]", "a;b", "3/4", "<5", "no", "{", "", '{"n": "\\ud83d"}']
)
DECLARED = {
    "j": {"split": "fields"},
    "j.n": {"kind": "integer"},
    "j.l": {"split": "options"},
    "j.l[a]": {"kind": "boolean"},
    "t": {"split": ";"},
    "t[b]": {"kind": "boolean"},
    "p": {"split": "#/#"},
    "p[1]": {"kind": "number"},
    "q": {"kind": "number", "format": "1.5 kg"},
    "q (code)": {"values": ["no", "<5"]},
}


@settings(max_examples=15)
@given(st.lists(st.fixed_dictionaries(dict.fromkeys("jtpq", CELLS)), min_size=2, max_size=5))
def test_under_a_budget_each_row_is_split_on_its_own(rows):
    def typed(some):
        source = open_source(
            pl.DataFrame(some)[list("jtpq")],
            as_schema({"columns": DECLARED}),
            ReadOptions(),
            domain_from_data=False,
            only=None,
        )
        return pl.concat(source.map(lambda part: part)), source.header.layout

    together, layout = typed(rows)
    alone = [typed([row]) for row in rows]
    assert together.width == 6
    assert together.equals(pl.concat(frame for frame, _ in alone))
    assert all(own == layout for _, own in alone)


LEAVES = st.one_of(st.integers(0, 9), st.booleans(), st.sampled_from(["a", 'q"', "é\n", "{", "x,y"]))
KEYS = st.sampled_from(["a", "b c", "é", 'q"'])


@settings(max_examples=60)
@given(
    st.dictionaries(
        KEYS,
        st.recursive(
            LEAVES,
            lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, min_size=1, max_size=2),
            max_leaves=6,
        ),
        min_size=1,
    )
)
def test_splitting_and_joining_gives_the_same_json(value):
    table, _ = retyped(as_table(pl.DataFrame({"v": [json.dumps(value)] * 4})), Schema())
    assert "v" not in table.frame
    assert json.loads(joined(table.frame, table.layout)[0]["v"][0]) == value


@pytest.mark.parametrize("path", ["real.csv", "real.parquet"])
@pytest.mark.parametrize("method", ["copula", "marginals"])
def test_parts_of_a_table_that_is_read_in_pieces(path, method, monkeypatch, quick_marginals):
    monkeypatch.setattr("tabtwin.tables.parts.PART_CELLS", 300)
    monkeypatch.setattr("tabtwin.tables.sampling.MOST_ROWS", 300)
    monkeypatch.setattr("tabtwin.files.text.reading.READ_ONCE_BYTES", 100)
    objects = [{"id": f"K{1_000 + row}", "kg": f"{60 + row % 30} kg"} for row in range(ROWS)]
    ages = ["refused" if row % 5 == 0 else str(20 + row % 60) for row in range(ROWS)]
    tabtwin.write(pl.DataFrame({"v": objects, "age": ages}), path)
    twin = made(path, method).texts
    assert near(share(twin["age"] == "refused"), 0.2, 300)
    assert not {json.loads(text)["id"] for text in twin["v"]} & {one["id"] for one in objects}
    assert all(json.loads(text)["kg"].endswith(" kg") for text in twin["v"])
