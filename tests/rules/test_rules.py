import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import OPEN_METHODS, fit, near, share, twin, with_gaps

import tabtwin


def orders_table(rows=1_200):
    rng = np.random.default_rng(0)
    qty, unit = rng.integers(1, 10, rows), rng.uniform(1, 50, rows).round(2)
    net, tax = rng.uniform(10, 900, rows).round(2), rng.uniform(0, 90, rows).round(2)
    city, code = rng.integers(60, size=rows), rng.integers(30, size=rows)
    ordered = np.datetime64("2022-01-01") + rng.integers(600, size=rows)
    shipped = ordered + rng.poisson(3, rows)
    loan = rng.random(rows) < 0.3
    return pl.DataFrame(
        {
            "qty": qty,
            "unit": unit,
            "total": (qty * unit).round(2),
            "gross": (net + tax).round(2),
            "net": net,
            "tax": tax,
            "city": [f"city {at}" for at in city],
            "country": [f"land {at % 6}" for at in city],
            "code": code,
            "label": [f"label {at}" for at in code],
            "ordered": ordered,
            "shipped": with_gaps(shipped, rng.random(rows) < 0.25),
            "arrived": with_gaps(shipped + 1 + rng.poisson(5, rows), rng.random(rows) < 0.1),
            "has_loan": np.where(loan, "yes", "no"),
            "loan": with_gaps(rng.uniform(100, 5_000, rows).round(), ~loan),
            "loan_start": with_gaps(np.datetime64("2010-01-01") + rng.integers(900, size=rows), ~loan),
        }
    )


@pytest.mark.parametrize("method", OPEN_METHODS)
def test_rules_are_found_and_kept_in_every_row_by_every_method(method):
    real = orders_table()
    drawn = twin(real, method, 3_000)
    assert (drawn["total"] == (drawn["qty"] * drawn["unit"]).round(2)).all()
    assert (drawn["gross"] == (drawn["net"] + drawn["tax"]).round(2)).all()
    for pair in (["city", "country"], ["code", "label"]):
        assert set(drawn[pair].rows()) <= set(real[pair].rows())
    assert (drawn["ordered"] <= drawn["shipped"]).all()
    assert (drawn["shipped"] < drawn["arrived"]).all()
    assert (drawn["ordered"] < drawn["arrived"]).all()
    for name in ("loan", "loan_start"):
        assert (drawn[name].is_null() == (drawn["has_loan"] == "no")).all()
    for name in ("shipped", "arrived", "loan"):
        assert near(share(drawn[name].is_null()), share(real[name].is_null()), 1_500)
    gaps = [(frame["shipped"] - frame["ordered"]).dt.total_days().drop_nulls() for frame in (real, drawn)]
    assert stats.ks_2samp(*gaps).statistic < (0.1 if method == "gaussian" else 0.05)


@pytest.mark.parametrize("seed", range(3))
def test_no_rule_is_found_among_unrelated_columns(seed):
    rng, rows = np.random.default_rng(seed), 300
    columns = {f"n{at}": rng.normal(at % 3, 1, rows).round(1) for at in range(12)}
    columns |= {f"c{at}": rng.choice(list("abcdefgh")[: 2 + at], rows) for at in range(6)}
    columns |= {f"z{at}": with_gaps(rng.poisson(0.2, rows), rng.random(rows) < 0.8) for at in range(8)}
    assert fit(pl.DataFrame(columns), "independent").rules == []


@pytest.mark.parametrize("method", ["independent", "chain"])
def test_a_one_way_skip_pattern_keeps_the_other_gaps(method):
    rng, rows = np.random.default_rng(0), 4_000
    age, previous = rng.integers(5, 70, rows), rng.poisson(0.4, rows)
    real = pl.DataFrame(
        {
            "age": age,
            "wage": with_gaps(rng.normal(30, 5, rows).round(1), (age < 18) | (rng.random(rows) < 0.1)),
            "previous": previous,
            "pdays": np.where(previous == 0, -1, rng.integers(1, 400, rows)),
        }
    )
    model = fit(real, method)
    drawn = model.sample(8_000, seed=0)
    assert "wage is empty when age <= 17" in model.rules
    assert drawn.filter(pl.col("age") < 18)["wage"].count() == 0
    assert abs(share(drawn.filter(pl.col("age") >= 18)["wage"].is_null()) - 0.1) < 0.03
    assert ((drawn["pdays"] == -1) == (drawn["previous"] == 0)).all()


@pytest.mark.parametrize("method", ["independent", "chain"])
def test_skip_patterns_and_an_order_that_run_in_a_circle_are_all_kept(method, tmp_path):
    rng, rows = np.random.default_rng(0), 3_000
    age = rng.integers(5, 70, rows)
    smoked = np.where((age < 18) | (rng.random(rows) < 0.05), "NA", rng.choice(["yes", "no"], rows))
    began = with_gaps(np.minimum(rng.integers(12, 45, rows), age), (smoked != "yes") | (rng.random(rows) < 0.1))
    real = pl.DataFrame({"age": age, "smoked": smoked, "began": began})
    fit(real, method).save(tmp_path / "model.tabtwin")
    model = tabtwin.load(tmp_path / "model.tabtwin")
    drawn = model.sample(8_000, seed=0)
    assert "began <= age" in model.rules
    assert (drawn["began"] <= drawn["age"]).all()
    assert drawn.filter(pl.col("smoked") != "yes")["began"].count() == 0
    assert set(drawn.filter(pl.col("age") < 18)["smoked"]) == {"NA"}
    assert abs(drawn["age"].mean() - age.mean()) < 1.5
    assert abs(share(drawn["began"].is_null()) - share(real["began"].is_null())) < 0.04
    assert "began <= age" not in fit(real, "independent", schema={"rules": {"off": ["began <= age"]}}).rules


def test_columns_that_are_empty_together_keep_their_skip_pattern():
    rng, rows = np.random.default_rng(0), 2_000
    age = rng.integers(1, 40, rows)
    skipped = (age < 8) | (rng.random(rows) < 0.1)
    pressures = {name: with_gaps(rng.normal(100, 9, rows).round(), skipped) for name in ("left", "right")}
    drawn = fit(pl.DataFrame({"age": age, **pressures}), "independent").sample(4_000, seed=0)
    assert drawn.filter(pl.col("age") < 8)["left"].count() == 0
    assert (drawn["left"].is_null() == drawn["right"].is_null()).all()
    assert abs(share(drawn["left"].is_null()) - skipped.mean()) < 0.04


def test_a_column_keeps_its_relations_where_a_loose_floor_is_missing():
    rng, rows = np.random.default_rng(0), 3_000
    level = rng.normal(500, 100, rows)
    floor = with_gaps((level - rng.gamma(6, 25, rows)).round(), rng.random(rows) < 0.3)
    real = pl.DataFrame({"floor": floor, "level": level.round(), "echo": (level / 100 + rng.normal(0, 0.1, rows))})
    drawn = twin(real, "copula").filter(pl.col("floor").is_null())
    assert np.corrcoef(drawn["level"], drawn["echo"])[0, 1] > 0.9


def test_long_sums_and_ages_are_found():
    rng, rows = np.random.default_rng(0), 500
    parts = {name: rng.integers(0, 300, rows) for name in "abcd"}
    born = pl.Series(np.datetime64("1950-01-01") + rng.integers(15_000, size=rows))
    seen = pl.Series(np.datetime64("2020-01-01") + rng.integers(1_000, size=rows))
    real = pl.DataFrame({**parts, "all": sum(parts.values()), "born": born, "seen": seen})

    def age(frame):
        return [s.year - b.year - ((s.month, s.day) < (b.month, b.day)) for b, s in frame["born", "seen"].rows()]

    drawn = twin(real.with_columns(age=pl.Series(age(real))), "copula")
    assert (drawn["all"] == drawn["a"] + drawn["b"] + drawn["c"] + drawn["d"]).all()
    assert drawn["age"].to_list() == age(drawn)


def test_declared_rules_are_kept_and_real_breaches_are_counted():
    rng = np.random.default_rng(0)
    real = pl.DataFrame(
        {"low x": rng.integers(0, 50, 400), "high": rng.integers(30, 99, 400), "k": rng.choice(["u", "v"], 400)}
    )
    real = real.with_columns(mid=((pl.col("low x") + pl.col("high")) / 2 - 1), note=pl.Series(rng.random(400)))
    keep = ["`low x` < high", "mid = (`low x` + high) / 2 - 1", 'note is empty when k = "u"']
    with pytest.warns(tabtwin.TabtwinWarning) as caught:
        drawn = twin(real, "independent", 2_000, schema={"rules": {"keep": keep}})
    assert str(caught[0].message).startswith(f"{(real['low x'] >= real['high']).sum()} real row(s) break")
    assert (drawn["low x"] < drawn["high"]).all()
    assert (drawn["mid"] == (drawn["low x"] + drawn["high"]) / 2 - 1).all()
    assert drawn.filter(k="u")["note"].count() == 0


def test_every_found_rule_can_be_declared_or_switched_off_by_its_text():
    real = orders_table()
    found = fit(real, "independent").rules
    assert sorted(fit(real, "independent", schema={"rules": {"discover": False, "keep": found}}).rules) == sorted(found)
    for text in found:
        assert text not in fit(real, "independent", schema={"rules": {"off": [text]}}).rules
    assert not any("city" in text for text in fit(real, "independent", schema={"rules": {"off": ["city"]}}).rules)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("total = __import__('os').system('true')", "Expected years"),
        ("total = qty **  2", "Expected a column"),
        ("total = qtty * unit", "Did you mean 'qty'"),
        ("total = city + 1", "not a number"),
        ("ordered < qty", "date cannot be compared"),
        ("total = total + 1", "itself"),
        ("loan is empty when has_loan = 'maybe'", "no value 'maybe'"),
        ("total = " + "(" * 99 + "qty" + ")" * 99, "nests"),
    ],
)
def test_a_bad_rule_is_refused_and_never_run(text, message):
    with pytest.raises(tabtwin.TabtwinError, match=message):
        fit(orders_table(300), "independent", schema={"rules": {"keep": [text]}})


def test_rules_that_contradict_each_other_end_in_a_message():
    model = fit(orders_table(300)["net", "tax"], "independent", schema={"rules": {"keep": ["net < tax", "tax < net"]}})
    with pytest.raises(tabtwin.TabtwinError, match="contradict"):
        model.sample(10)


def test_a_short_scale_above_a_finer_column_keeps_its_own_values():
    rng = np.random.default_rng(0)
    level = rng.choice([1, 2, 3, 5, 8, 10, 14, 15], 2_000)
    real = pl.DataFrame({"ratio": (level * rng.uniform(0.1, 0.4, 2_000)).round(2), "level": level})
    model = fit(real, "copula")
    assert model.rules == ["ratio < level"]
    assert set(model.sample(seed=0)["level"]) == set(level)


def test_a_column_that_follows_a_computed_total_still_follows_it():
    rng = np.random.default_rng(0)
    spent = rng.lognormal(6, 1, 3_000).round(2)
    left = rng.uniform(1, 20, 3_000).round(2)
    real = pl.DataFrame({"spent": spent, "left": left, "earned": (spent + left).round(2)})
    real = real.with_columns(tax=(pl.col("earned") * rng.uniform(0.2, 0.3, 3_000)).round(2))
    drawn = twin(real)
    assert (drawn["earned"] == (drawn["spent"] + drawn["left"]).round(2)).all()
    assert stats.spearmanr(drawn["earned"], drawn["tax"]).statistic > 0.95
