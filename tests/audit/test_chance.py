"""Narrow tables, where any twin meets real rows by chance: honest twins do not fail, and leaks still do."""

import numpy as np
import polars as pl
import pytest

import tabtwin
from tabtwin.auditing.privacy.regularity import regular_share

ROWS = 500
HELD = ROWS // 5
START = np.datetime64("2021-03-01")
HOLDOUT_SEEN = "the generator saw the holdout too"


def amounts(rng):
    return {"amount": rng.lognormal(5, 1, ROWS).round(2)}


def births(rng):
    return {"sex": rng.choice(["F", "M"], ROWS), "born": START - rng.integers(30_000, size=ROWS)}


def prices(rng):
    net = rng.uniform(1, 900, ROWS).round(2)
    return {"net": net, "gross": (1.25 * net).round(2)}


def hours(rng):
    steps = np.arange(ROWS)
    return {"at": START + steps.astype("m8[h]").astype("m8[ms]"), "hour": steps % 24, "flow": rng.normal(size=ROWS)}


def working_days(rng):
    return {"day": np.busday_offset(START, np.arange(ROWS)), "shift": rng.choice(list("abcd"), ROWS)}


def bookings(rng):
    room, week = np.divmod(np.arange(ROWS), 50)
    return {"room": [f"R{number}" for number in room], "week": START + 7 * week, "guests": rng.poisson(20, ROWS)}


SHAPES = pytest.mark.parametrize("shape", [amounts, births, prices, hours, working_days, bookings])


def samples(shape, seed):
    """The real table in a random order, and a fresh one."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(shape(rng))[rng.permutation(ROWS)], pl.DataFrame(shape(rng))


def failures(real, twin):
    """What the audit says, if the first rows are held out."""
    findings = tabtwin.audit(real[HELD:], twin, real[:HELD], estimator="linear").to_dict()["findings"]["privacy"]
    return " ".join(finding["text"] for finding in findings if finding["level"] == "fail")


@SHAPES
@pytest.mark.parametrize("seed", [0, 1])
def test_a_fresh_sample_does_not_fail(shape, seed):
    assert not failures(*samples(shape, seed))


@SHAPES
def test_the_whole_real_table_fails_and_the_holdout_is_named(shape):
    real, _ = samples(shape, 2)
    assert HOLDOUT_SEEN in failures(real, real)


@SHAPES
def test_the_training_rows_fail_and_the_holdout_is_not_named(shape):
    real, _ = samples(shape, 3)
    said = failures(real, real[HELD:])
    assert "exact copies" in said
    assert HOLDOUT_SEEN not in said


def test_the_whole_of_a_single_column_fails_under_slight_noise():
    rng = np.random.default_rng(0)
    real = pl.DataFrame({"level": rng.normal(size=ROWS)})
    assert HOLDOUT_SEEN in failures(real, real + pl.Series(rng.normal(0, 1e-5, ROWS)))


def remarks(rng):
    words = ["box", "came", "late", "torn", "fine", "wet", "open", "small", "heavy", "early", "cold", "lost"]
    return {"age": rng.integers(18, 90, ROWS), "remark": [" ".join(rng.choice(words, 4)) for _ in range(ROWS)]}


@pytest.mark.parametrize("seed", [0, 1])
def test_short_texts_that_strangers_share_fail_only_if_they_are_copied(seed):
    real, fresh = samples(remarks, seed)
    assert not failures(real, fresh)
    assert "from the real remark" in failures(real, fresh[HELD:].with_columns(real[HELD:]["remark"]))


def test_only_a_schedule_across_people_is_regular():
    rng = np.random.default_rng(0)
    people = np.arange(ROWS)
    months = (np.datetime64("1980-01") + people).astype("M8[D]").astype(float)
    assert regular_share([months], [], people) > 0.95
    assert regular_share([people / 10], [], people) > 0.95
    assert regular_share([rng.random(ROWS)], [], people) < 0.01
    assert regular_share([], [people], people) == 0  # a name each
    own_raises = np.repeat(rng.integers(10**9, size=ROWS // 10), 10) + people % 10.0
    assert regular_share([own_raises], [], people // 10) < 0.05


def shop(seed, first, people):
    rng = np.random.default_rng(seed)
    keys = first + np.arange(people)
    orders = {
        "order_id": 3 * first + np.arange(3 * people),
        "customer_id": rng.choice(keys, 3 * people),
        "amount": rng.uniform(1, 500, 3 * people).round(2),
    }
    customers = {"customer_id": keys, "age": rng.integers(18, 80, people)}
    return {"customers": pl.DataFrame(customers), "orders": pl.DataFrame(orders)}


def test_a_child_table_of_one_number_fails_only_if_it_is_copied():
    train, holdout = shop(0, 1, 160), shop(1, 161, 40)
    whole = {name: pl.concat([train[name], holdout[name]]) for name in train}
    assert tabtwin.audit(train, shop(2, 1, 200), holdout, estimator="linear").verdict["privacy"] != "fail"
    assert tabtwin.audit(train, whole, holdout, estimator="linear").verdict["privacy"] == "fail"


@pytest.mark.parametrize(
    ("rows", "columns", "level"),
    [
        (None, ["order_id", "customer_id", "amount"], "fail"),
        (None, ["customer_id"], "fail"),
        (5, ["customer_id"], "warn"),
    ],
)
def test_an_empty_table_is_named_and_the_others_are_audited(rows, columns, level):
    sets = {"train": shop(0, 1, 60), "twin": shop(1, 1, 60), "holdout": shop(2, 61, 30)}
    sets["train"]["orders"] = sets["train"]["orders"][:rows]
    sets["twin"]["orders"] = sets["twin"]["orders"].clear()[columns]
    link = {"columns": ["customer_id"], "to": "customers"}
    schema = {"tables": {"orders": {"key": ["order_id"], "links": [link]}}}
    audit = tabtwin.audit(*sets.values(), schema=schema, person="customers", estimator="linear")
    result = audit.to_dict()
    [finding] = [one for one in result["findings"]["fidelity"] if one["check"] == "fact: size"]
    assert (finding["table"], finding["level"]) == ("orders", level)
    assert result["tables"]["customers"]["audit"]["rows"]["synthetic"] == 60
    assert "rows, and the twin 0." in audit.to_html()
