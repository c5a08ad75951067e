"""What a twin of an event log keeps of each person's whole past."""

import numpy as np
import polars as pl
import pytest
from history_tables import START, People
from support import fit

import tabtwin

ONCE = ["triage", "fluids", "admit"]


def cases(count=300):
    rng = np.random.default_rng(0)
    rows = []
    for case in range(count):
        steps = [*ONCE, *rng.choice(["crp", "wbc"], rng.integers(2, 7)), *["scan"] * (rng.random() < 0.5)]
        steps = rng.permutation(steps).tolist()
        if rng.random() < 0.5:
            steps.insert(rng.integers(steps.index("admit"), len(steps)) + 1, "surgery")
        steps = ["register", *steps, "release"]
        minutes = rng.integers(5_000) + rng.integers(1, 90, len(steps)).cumsum()
        rows += zip([f"C{7 * case + 1_000}"] * len(steps), minutes.tolist(), steps, strict=True)
    return pl.DataFrame(rows, ["id", "minute", "step"], orient="row")


def counts(log, step):
    return log.group_by("id").agg(n=(pl.col("step") == step).sum())["n"]


def comes_too_soon(log, step, earlier):
    return log.select(((pl.col("step") == step) & ((pl.col("step") == earlier).cum_sum().over("id") == 0)).any()).item()


@pytest.fixture(scope="module")
def process():
    return fit(cases(), person="id", order="minute", effort="fast")


def test_rules_on_steps_are_found_and_hold_in_every_case_of_an_exact_number_of_rows(process):
    process.save("log.tabtwin")
    twin = tabtwin.load("log.tabtwin").sample(4_001, seed=0)
    assert twin.height == 4_001
    assert {
        'once(step = "triage")',
        'at_most_once(step = "scan")',
        'only_after(step = "surgery", "admit")',
    } <= set(process.rules)
    assert all(set(counts(twin, step)) == {1} for step in ["register", *ONCE, "release"])
    assert counts(twin, "scan").max() == 1
    assert counts(twin, "scan").mean() == pytest.approx(0.5, abs=0.1)
    assert not comes_too_soon(twin, "surgery", "admit")
    ends = twin.group_by("id").agg(first=pl.col("step").first(), last=pl.col("step").last())
    assert ends.select("first", "last").unique().rows() == [("register", "release")]


def test_a_continued_case_does_not_take_a_step_again(process):
    begun = cases(60).group_by("id", maintain_order=True).head(4)
    longer = process.extend(begun, seed=0)
    assert longer.height > 1.5 * begun.height
    assert max(counts(longer, step).max() for step in ONCE) == 1


def test_the_report_shows_paths_and_repeats_and_the_audit_sees_a_step_taken_twice(process):
    real = cases(500)
    train = real.filter(pl.col("id").rank("dense") <= 300)
    holdout = real.join(train, on="id", how="anti")
    twin = process.sample(people=300, seed=0)
    result = tabtwin.audit(train, twin, holdout, person="id", order="minute")
    events = result.to_dict()["histories"]["events"]
    by_label = {one["label"]: one for one in events["labels"]}
    assert by_label["triage"]["repeats"] == [0, 0]
    assert by_label["crp"]["repeats"][1] == pytest.approx(by_label["crp"]["repeats"][0], abs=0.08)
    assert by_label["crp"]["gap"] == pytest.approx([45, 45], abs=9)
    assert events["paths"][0]["labels"][0] == "register"
    assert "register → " in result._repr_html_()
    doubled = twin.with_columns(pl.col("step").replace("fluids", "triage"))
    broken = tabtwin.audit(train, doubled, holdout, person="id", order="minute").to_dict()["histories"]["rules"]
    assert {one["rule"]: one["level"] for one in broken}['once(step = "triage")'] == "fail"


def test_declared_rules_hold_though_the_real_cases_break_them():
    keep = ['at_most_once(step = "crp")', 'only_after(step = "fluids", "triage")', 'once(step = "scan")']
    with pytest.warns(tabtwin.TabtwinWarning, match="break the declared rule at_most_once"):
        model = fit(cases(150), person="id", order="minute", effort="fast", schema={"rules": {"keep": keep}})
    twin = model.sample(people=300, seed=0)
    assert counts(twin, "crp").max() == 1
    assert set(counts(twin, "scan")) == {1}
    assert not comes_too_soon(twin, "fluids", "triage")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("once(minute = 3)", "takes a category"),
        ('only_after(step = "crp")', "Expected ,"),
        ('only_after(step = "crp", "crp")', "after itself"),
        ('once(step = "nothing")', "nothing"),
    ],
)
def test_a_rule_on_steps_that_cannot_be_used_is_refused(rule, message):
    with pytest.raises(tabtwin.TabtwinError, match=message):
        fit(cases(30), person="id", order="minute", effort="fast", schema={"rules": {"keep": [rule]}})


def test_a_rent_comes_on_its_day_of_each_month_with_the_same_amount():
    rng = np.random.default_rng(0)
    rows = []
    for account in range(150):
        months = np.arange(np.datetime64("2021-01") + rng.integers(5), np.datetime64("2022-01")).astype("datetime64[D]")
        rent, day = float(rng.integers(400, 2_000)), rng.integers(27)
        rows += [(f"A{account:04}", month + day, "rent", rent) for month in months]
        days = months[0] + rng.integers((np.datetime64("2021-12-31") - months[0]).astype(int), size=rng.integers(5, 20))
        rows += [(f"A{account:04}", one, str(rng.choice(["cash", "card"])), round(rng.lognormal(3), 2)) for one in days]
    ids, dates, kinds, amounts = map(np.array, zip(*rows, strict=True))
    real = pl.DataFrame({"id": ids, "date": dates, "kind": kinds, "amount": amounts}).sort("id", "date")
    twin = fit(real, person="id", order="date").sample(seed=0)
    rents = twin.filter(pl.col("kind") == "rent").with_columns(before=pl.col("date").shift().over("id"))
    on_time, same = rents.select(
        on_time=(pl.col("before").dt.offset_by("1mo") == pl.col("date")).mean(),
        same=(pl.col("amount").diff().over("id") == 0).mean(),
    ).row(0)
    assert on_time > 0.95
    assert same > 0.95


def test_people_come_back_to_their_own_few_of_many_public_products_and_not_within_a_basket():
    people = People.about(300, 16)
    tastes = people.rng.integers(3_000, size=(300, 8))
    baskets = people.position // 4
    product = tastes[people.owner, (people.position % 4 * 2 + people.rng.integers(2, size=people.rows))]
    real = {
        "customers": pl.DataFrame({"id": np.unique(people.ids), "age": people.rng.integers(20, 80, 300)}),
        "products": pl.DataFrame({"product_id": np.arange(3_000), "aisle": [f"a{n % 20}" for n in range(3_000)]}),
        "purchases": people.frame(product_id=product, day=START + 7 * baskets + people.each(np.arange(300) % 50)),
    }
    twin = fit(real, person="customers", public=["products"], effort="fast").sample(seed=0)

    def repeats(tables, *names):
        return 1 - tables["purchases"].select(*names).n_unique() / tables["purchases"].height

    assert repeats(twin, "id", "product_id") == pytest.approx(repeats(real, "id", "product_id"), abs=0.1)
    assert repeats(twin, "id", "day", "product_id") < 0.03
    assert repeats(twin, "id", "day") == pytest.approx(repeats(real, "id", "day"), abs=0.1)


def trial(count=400):
    """An itch goes with the arm, and a rash with one drug. A fall comes sooner to the old."""
    rng = np.random.default_rng(0)
    is_treated, is_old, has_drug = rng.random((3, count)) < 0.5
    ids = np.array([f"S{3 * number + 100:05}" for number in range(count)])
    events, drugs = [], []
    for subject, treated, old, drug in zip(ids.tolist(), is_treated, is_old, has_drug, strict=True):
        terms = [f"term {number}" for number in rng.integers(30, size=1 + rng.poisson(2))]
        terms += ["itch"] * int(rng.random() < 0.07 + 0.25 * treated) + ["rash"] * int(rng.random() < 0.05 + 0.4 * drug)
        days = [*rng.integers(1, 200, len(terms)).tolist(), int(rng.integers(1, 60 if old else 200))]
        events += sorted(zip([subject] * len(days), days, [*terms, "fall"], strict=True))
        drugs += [
            (subject, name) for name in [*rng.choice(list("abcde"), 1 + (not drug), replace=False), *["x"] * int(drug)]
        ]
    return {
        "subjects": pl.DataFrame({"id": ids, "treated": is_treated, "old": is_old}),
        "drugs": pl.DataFrame(drugs, ["id", "drug"], orient="row"),
        "events": pl.DataFrame(events, ["id", "day", "term"], orient="row"),
    }


def test_who_has_an_event_and_how_soon_keeps_its_relation_to_traits_and_to_other_events():
    def effects(tables):
        subjects, events = tables["subjects"], tables["events"]

        def has(table, column, label):
            return subjects["id"].is_in(tables[table].filter(pl.col(column) == label)["id"].implode())

        def difference(outcome, cause):
            return outcome.filter(cause).mean() - outcome.filter(~cause).mean()

        falls = events.filter(pl.col("term") == "fall").join(subjects, on="id")
        return [
            difference(has("events", "term", "itch"), subjects["treated"]),
            difference(has("events", "term", "rash"), has("drugs", "drug", "x")),
            difference(falls["day"], falls["old"]),
        ]

    real = trial()
    twin = fit(real, person="subjects", effort="fast").sample(people=4_000, seed=0)
    assert effects(twin) == pytest.approx(effects(real), rel=0.25)


def test_one_tests_level_goes_with_anothers_and_with_the_outcome():
    people = People(np.full(400, 12))
    died = people.rng.random(400) < 0.3
    urea = people.rng.normal(size=400) + died
    levels = np.column_stack(
        [40 + 8 * urea, 2 + 0.3 * (urea + people.rng.normal(size=400)), people.rng.normal(140, 4, 400)]
    )
    test = people.rng.integers(3, size=people.rows)
    value = levels[people.owner, test] * people.rng.normal(1, 0.02, people.rows)
    names = np.array(["urea", "creatinine", "sodium"])
    real = people.frame(hour=people.days(9, 1), died=people.each(died), test=names[test], value=value.round(2))

    def correlations(rows):
        wide = rows.pivot("test", index=["id", "died"], values="value", aggregate_function="mean").drop_nulls()
        return wide.select(a=pl.corr("urea", "creatinine"), b=pl.corr("urea", pl.col("died").cast(int))).row(0)

    twin = fit(real, person="id", order="hour", effort="fast").sample(people=2_000, seed=0)
    assert correlations(twin) == pytest.approx(correlations(real), abs=0.09)
