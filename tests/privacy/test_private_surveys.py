"""Under a budget: weighted totals, bounds for each label, common values, empty cells, and a public start."""

import numpy as np
import polars as pl
import pytest
from replay import check_replay, total_mu
from support import fit, unpacked

import tabtwin
from tabtwin.dp import weighted
from tabtwin.methods.marginals.zeros import chances_of_none

STRATA = ["City", "Hills", "Plains", "Town"]
SURVEY = {
    "weight": "weight",
    "strata": "stratum",
    "columns": {
        "stratum": {"values": STRATA},
        "sex": {"values": ["F", "M"]},
        "weight": {"bounds": [0, 2_500], "decimals": 2},
    },
}
RANGES = {"Albumin": [1, 6], "Sodium": [110, 170], "Glucose": [20, 1_200]}
LABS = {"code": {"values": list(RANGES)}, "value": {"bounds_by": "code", "label_bounds": RANGES, "decimals": 1}}
QUICK = {"components": 4, "rounds": 2}


def private(data, schema, epsilon=8, seed=0, **options):
    options = {"noise": tabtwin.SeededNoise(seed), **options}
    return tabtwin.fit(data, schema=schema, epsilon=epsilon, seed=0, **options)


def survey(rows):
    return tabtwin.example_survey(rows)["stratum", "sex", "weight"]


def labs(rows=3_000):
    rng = np.random.default_rng(0)
    code = rng.integers(3, size=rows)
    values = np.array([3.5, 139, 140])[code] + np.array([0.5, 3, 30])[code] * rng.standard_normal(rows)
    return pl.DataFrame({"code": np.array(list(RANGES))[code], "value": values.round(1)})


def test_weights_get_noisy_totals_which_the_ledger_pays_for():
    real = survey(8_000)
    model = private(real, SURVEY)
    found = [
        one.group_by("stratum").agg(pl.col("weight").sum()).sort("stratum")["weight"]
        for one in (model.sample(500, seed=0), real)
    ]
    np.testing.assert_allclose(*found, rtol=0.12)
    privacy = model.to_dict()["privacy"]
    assert any(entry["step"] == "weighted totals: weight" for entry in privacy["ledger"])
    assert total_mu(privacy) == pytest.approx(privacy["mu"])


def replayed(weight, stratum):
    real = survey(400)
    added = pl.DataFrame({"stratum": [stratum], "sex": ["F"], "weight": [weight]}, real.schema)

    def job(rows, noise):
        model = private(rows, SURVEY, 30, noise=noise, settings=QUICK)
        return unpacked(model), model.sample(40, seed=0).rows()

    return check_replay(job, real, pl.concat([real, added]))


@pytest.mark.usefixtures("quick_marginals")
@pytest.mark.parametrize(("weight", "stratum"), [(1e12, "City"), (-5.0, "Hills"), (None, None), (2_500.0, "Moon")])
def test_one_row_of_any_weight_keeps_to_the_sensitivity(weight, stratum):
    assert replayed(weight, stratum) > 0.9


@pytest.mark.usefixtures("quick_marginals")
def test_the_replay_catches_a_weight_that_counts_double(monkeypatch):
    doubled = type(
        "Doubled", (), {"__getattr__": lambda _, name: getattr(np, name), "floor": staticmethod(lambda own: 2 * own)}
    )
    monkeypatch.setattr(weighted, "np", doubled())
    with pytest.raises(AssertionError, match="weighted totals"):
        replayed(2_500.0, "City")


def test_clusters_are_refused():
    with pytest.raises(tabtwin.TabtwinError, match="likeness within clusters"):
        private(tabtwin.example_survey(100), SURVEY, cluster="psu")


def check_labs(twin, usual=0.9):
    for code, (low, high) in RANGES.items():
        assert twin.filter(code=code)["value"].is_between(low, high).all()
    sodium, albumin = (twin.filter(code=code)["value"] for code in ("Sodium", "Albumin"))
    assert sodium.is_between(130, 148).mean() > usual
    assert albumin.mean() == pytest.approx(3.5, abs=0.15)


def test_each_label_has_its_own_bounds():
    private(labs(), {"columns": LABS}).save("labs.tabtwin")
    model = tabtwin.load("labs.tabtwin")
    check_labs(model.sample(seed=0))
    assert model.sample(50, seed=0, where={"value": (3, 4)})["code"].unique().to_list() == ["Albumin"]


def test_so_it_has_in_histories():
    real = labs(6_000).with_columns(id=pl.int_range(6_000) // 3)
    schema = {"person": "id", "max_rows": 3, "columns": LABS | {"id": {"kind": "identifier"}}}
    check_labs(private(real, schema, 20, settings={"people": 1_500}).sample(seed=0), usual=0.75)


def test_with_no_budget_they_clamp():
    real = pl.concat([labs(600), pl.DataFrame({"code": ["Sodium"] * 20, "value": [14.0] * 20})])
    with pytest.warns(tabtwin.TabtwinWarning, match="20 value.*bounds of their label"):
        twin = fit(real, "copula", schema={"columns": LABS}).sample(seed=0)
    assert twin.filter(code="Sodium")["value"].min() >= 110


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"label_bounds": {"Sodum": [1, 2]}}, "Sodium"),
        ({"bounds_by": None}, "go together"),
        ({"bounds_by": "test"}, "its values"),
        ({"bounds": [0, 100]}, "within the column's bounds"),
    ],
)
def test_bounds_that_cannot_be_are_refused(entries, message):
    with pytest.raises(tabtwin.TabtwinError, match=message):
        private(labs(50), {"columns": LABS | {"value": LABS["value"] | entries}})


def priced(rows=3_000):
    rng = np.random.default_rng(0)
    prices = np.where(rng.random(rows) < 0.5, rng.choice(np.arange(20) + 9.77, rows), rng.uniform(5, 40, rows))
    return pl.DataFrame({"price": prices.round(2), "shop": rng.choice(["a", "b"], rows)})


PRICES = {"price": {"bounds": [0, 2_000], "decimals": 2}, "shop": {"values": ["a", "b"]}}


def test_a_large_budget_finds_list_prices():
    twin = private(priced(), {"columns": PRICES}, 30).sample(seed=0)
    assert ((twin["price"] * 100).round() % 100 == 77).mean() == pytest.approx(0.5, abs=0.07)


@pytest.mark.usefixtures("quick_marginals")
def test_the_counts_of_single_values_and_a_public_start_replay():
    real = priced()
    for start in (None, priced(500)):

        def job(rows, noise, start=start):
            model = private(rows, {"columns": PRICES}, 30, noise=noise, settings=QUICK, start_from=start)
            return unpacked(model)

        check_replay(job, real, pl.concat([real, pl.DataFrame({"price": [9.77], "shop": ["a"]})]))


@pytest.mark.usefixtures("quick_people")
def test_a_persons_prices_and_public_rows_replay():
    """The person's rows stand out of the order of the tasks, and one is theirs alone."""
    tasks = pl.DataFrame({"task": np.arange(10), "course": np.arange(10) // 5, "due": np.arange(10) % 5 * 40})
    courses = pl.DataFrame({"course": [0, 1]})

    def tables(people):
        rng = np.random.default_rng(0)
        own = np.repeat(np.arange(people), 4)
        task = own % 2 * 5 + np.tile(np.arange(4), people) + (own >= 2_000)
        day = task % 5 * 40 + rng.integers(3, size=len(own)) * np.where(own >= 2_000, -50, 1)
        done = pl.DataFrame({"id": own, "task": task, "day": day, "price": priced(9_000)["price"][: len(own)]})
        students = pl.DataFrame({"id": np.arange(people), "course": np.arange(people) % 2})
        return {"students": students, "done": done, "tasks": tasks, "courses": courses}

    to_courses = {"columns": ["course"], "to": "courses"}
    schema = {
        "person": "students",
        "tables": {
            "courses": {"key": ["course"], "public": True},
            "tasks": {"key": ["task"], "public": True, "links": [to_courses]},
            "students": {"key": ["id"], "links": [to_courses], "columns": {"id": {"kind": "identifier"}}},
            "done": {
                "key": ["id", "task"],
                "order": "day",
                "max_rows": 5,
                "links": [{"columns": ["id"], "to": "students"}, {"columns": ["task"], "to": "tasks"}],
                "columns": {"day": {"kind": "integer", "bounds": [-100, 300]}, "price": PRICES["price"]},
            },
        },
    }
    steps = []

    def job(rows, noise):
        model = private(rows, schema, 100, noise=noise)
        steps[:] = [entry["step"] for entry in model.to_dict()["privacy"]["ledger"]]
        return unpacked(model)

    check_replay(job, tables(2_000), tables(2_001))
    assert steps.count("one-way counts: done.price") == 5  # for a median; of first and later rows, and their values
    assert steps.count("one-way counts: done.task") == 3  # the last is of the public rows


def test_empty_cells_are_told_from_noise():
    rng = np.random.default_rng(0)
    shares = [np.full(12, 1 / 12)] * 2
    tied, free = (
        chances_of_none(counts + rng.normal(0, 20, (12, 12)), 20, shares, 7_200)
        for counts in (np.eye(12) * 600, np.full((12, 12), 50))
    )
    assert tied[~np.eye(12, dtype=bool)].mean() > 0.8
    assert np.diag(tied).max() < 0.01
    assert free.mean() < 0.1


def answers(rows, seed, sign=1):
    rng = np.random.default_rng(seed)
    trait = rng.standard_normal(rows)
    signs = [sign if number % 2 else 1 for number in range(10)]
    return pl.DataFrame(
        {f"q{at}": np.digitize(own * trait + rng.standard_normal(rows), [-1, 0, 1]) for at, own in enumerate(signs)}
    )


def correlation_error(epsilon, start):
    real = answers(2_000, 0)
    columns = {name: {"values": [0, 1, 2, 3], "nullable": False} for name in real.columns}
    twin = private(real, {"columns": columns}, epsilon, start_from=start).sample(8_000, seed=0)
    return np.abs(twin.corr().to_numpy() - real.corr().to_numpy()).mean()


def test_a_public_table_helps_a_small_budget():
    assert correlation_error(0.5, answers(2_000, 1)) < 0.5 * correlation_error(0.5, None)


def test_a_large_budget_overrules_a_public_table_that_is_wrong():
    assert correlation_error(10, answers(2_000, 1, sign=-1)) < 0.08


def test_a_start_that_cannot_serve_is_refused():
    real = priced(100)
    for start, message in ((real, "private data itself"), (labs(50), "under two")):
        with pytest.raises(tabtwin.TabtwinError, match=message):
            private(real, {"columns": PRICES}, start_from=start)
    with pytest.raises(tabtwin.TabtwinError, match="is for the marginals method"):
        tabtwin.fit(real, start_from=priced(50))
