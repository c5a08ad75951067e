"""The contract: each public operation, on each shape of data, with and without a budget."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import crossed, need_module, run

import tabtwin

PEOPLE = 300
SCHEMAS = {
    "table": 'person = "person_id"',
    "named": 'person = "people.person_id"',
    "histories": 'person = "person_id"\norder = "day"',
    "related": """person = "people"
[tables.people]
key = ["person_id"]
links = []
[tables.visits]
key = []
order = "day"
links = [{ columns = ["person_id"], to = "people" }]
""",
    "stays": """person = "people.person_id"
[tables.people]
key = ["stay_id"]
order = "day"
links = []
[tables.tests]
key = []
links = [{ columns = ["stay_id"], to = "people" }]
""",
}
CASES = [(shape, epsilon) for shape in SCHEMAS for epsilon in (None, 50)]
pytestmark = pytest.mark.usefixtures("quick_people", "quick_marginals")


def real(shape):
    rng = np.random.default_rng(0)
    people = pl.DataFrame(
        {
            "person_id": [f"P{number}" for number in 100_000 + rng.choice(900_000, PEOPLE, replace=False)],
            "plan": rng.choice(["basic", "gold"], PEOPLE, p=[0.7, 0.3]),
            "age": rng.integers(20, 80, PEOPLE),
        }
    )
    visits = people.select("person_id")[np.repeat(range(PEOPLE), 3)].with_columns(
        day=pl.Series(np.sort(rng.integers(0, 300, (PEOPLE, 3))).ravel()),
        cost=pl.Series(rng.integers(5, 50, 3 * PEOPLE)),
    )
    histories = people.join(visits, "person_id", maintain_order="left_right")
    stays = histories.with_columns(
        stay_id=pl.Series([f"S{number}" for number in 500_000 + 7 * rng.permutation(3 * PEOPLE)])
    )
    return {
        "table": people,
        "named": {"people": people},
        "histories": histories,
        "related": {"people": people, "visits": visits},
        "stays": {"people": stays, "tests": stays.select("stay_id", level=pl.col("cost") // 5)[::2]},
    }[shape]


def tables(data):
    return data if isinstance(data, dict) else {"people": data}


def rows(data):
    return {name: frame.cast(pl.String).rows() for name, frame in tables(data).items()}


def by_person(data):
    return tables(data)["people"].unique("person_id")


def path_for(shape, stem):
    return f"{stem}.parquet" if shape in ("table", "histories") else stem


class Case:
    models = {}  # noqa: RUF012

    def __init__(self, shape, epsilon):
        self.shape = shape
        self.epsilon = epsilon
        self.real = real(shape)
        self.max_rows = 1 if shape in ("table", "named") else 3
        Path("schema.toml").write_text(SCHEMAS[shape])

    @property
    def budget(self):
        return {"epsilon": self.epsilon, "max_rows": self.max_rows, "domain_from_data": True} if self.epsilon else {}

    def fit(self, data, **options):
        options |= self.budget | {"noise": tabtwin.SeededNoise(0)} if self.epsilon else {"effort": "fast"}
        return tabtwin.fit(data, schema="schema.toml", seed=0, **options)

    @property
    def model(self):
        key = (self.shape, self.epsilon)
        if key not in self.models:
            self.models[key] = self.fit(self.real)
        return self.models[key]


@pytest.fixture(scope="module")
def client():
    need_module("distributed")
    from distributed import Client

    with Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0") as client:
        yield client


@pytest.fixture(params=CASES, ids=str)
def case(request):
    return Case(*request.param)


def test_a_sample_has_the_real_tables_columns_and_types_and_only_new_people(case):
    twin = case.model.sample(people=70, seed=1)
    assert {name: frame.schema for name, frame in tables(twin).items()} == {
        name: frame.schema for name, frame in tables(case.real).items()
    }
    assert by_person(twin).height == 70
    # Under a budget an identifier is invented without a look at the real ones, so one may be real by chance.
    assert len(set(by_person(twin)["person_id"]) & set(by_person(case.real)["person_id"])) <= bool(case.epsilon)
    assert rows(case.model.sample(people=70, seed=1)) == rows(twin) != rows(case.model.sample(people=70, seed=2))


def test_batches_files_and_a_loaded_model_give_the_rows_of_the_sample(case):
    twin = case.model.sample(people=70, seed=1)
    batches = [tables(batch) for batch in case.model.batches(people=70, seed=1, size=25)]
    assert max(frame.height for batch in batches for frame in batch.values()) == 25
    assert rows({name: pl.concat(one[name] for one in batches if name in one) for name in tables(twin)}) == rows(twin)
    case.model.save("model.tabtwin")
    loaded = tabtwin.load("model.tabtwin")
    assert (loaded.inspect(), loaded.to_dict()) == (case.model.inspect(), case.model.to_dict())
    loaded.write(path_for(case.shape, "twin"), people=70, seed=1)
    assert rows(tabtwin.read(path_for(case.shape, "twin"))) == rows(twin)


def test_conditions_and_balance_hold(case):
    chosen = by_person(case.model.sample(people=40, seed=1, where={"plan": "gold", "age": (30, 60)}))
    assert (chosen.height, set(chosen["plan"]), chosen["age"].is_between(30, 60).all()) == (40, {"gold"}, True)
    balanced = by_person(case.model.sample(people=40, seed=1, balance="plan"))
    assert balanced["plan"].value_counts()["count"].to_list() == [20, 20]


def test_synth_publishes_an_audited_twin_and_its_losses(case):
    source, target = (path_for(case.shape, stem) for stem in ("real", "twin"))
    tabtwin.write(case.real, source)
    options = ["--epsilon", case.epsilon, "--max-rows", case.max_rows, "--domain-from-data"]
    options = [*(options if case.epsilon else ["--effort", "fast"]), "--analysis", "ols: age ~ plan"]
    result = run("synth", source, "-o", target, "--schema", "schema.toml", "--seed", 0, "--json", "out.json", *options)
    figures = json.loads(Path("out.json").read_text())
    assert (result.exit_code, figures["withheld"], type(figures["losses"])) == (0, None, list)
    assert figures["verdict"].keys() >= {"fidelity", "privacy"}
    assert tables(tabtwin.read(target)).keys() == tables(case.real).keys()
    assert [list(analysis["terms"])[1:] for analysis in figures["analyses"]] == [["plan[T.gold]"]]


def test_known_columns_are_completed(case):
    known = by_person(case.real).sort("person_id")["plan", "age"].head(40)
    if case.shape == "stays":
        with pytest.raises(tabtwin.TabtwinError, match="A person has several rows"):
            case.model.complete(known)
        return
    completed = tables(case.model.complete(known, seed=0))
    assert completed["people"]["plan", "age"].equals(known)
    assert {name: frame.schema for name, frame in completed.items()} == {
        name: frame.schema for name, frame in tables(case.real).items()
    }
    assert completed["people"]["person_id"].n_unique() == 40
    if case.shape == "related":
        assert set(completed["visits"]["person_id"]) <= set(completed["people"]["person_id"])
        assert completed["visits"].height > 80


def test_first_rows_are_extended(case):
    if case.max_rows == 1:
        with pytest.raises(tabtwin.TabtwinError, match="no histories"):
            case.model.extend(case.real)
        return
    first = {
        name: frame.unique("person_id", keep="first", maintain_order=True)
        for name, frame in tables(case.real).items()
        if name != "tests"
    }
    longer = tables(case.model.extend(first["people"] if case.shape == "histories" else first, seed=0))
    name = "visits" if case.shape == "related" else "people"
    assert rows(longer[name].unique("person_id", keep="first", maintain_order=True)) == rows(first[name])
    assert longer[name].height > 2 * PEOPLE
    assert longer[name].select((pl.col("day") >= pl.col("day").first().over("person_id")).all()).item()
    assert longer["people"].select("person_id", "plan").n_unique() == PEOPLE


def test_a_cluster_fits_and_writes_what_one_machine_does(case, client):
    source, target = (path_for(case.shape, stem) for stem in ("real", "twin"))
    for name, frame in tables(case.real).items():
        path = Path(source, f"{name}.parquet") if isinstance(case.real, dict) else Path(source)
        path.parent.mkdir(exist_ok=True)
        frame.write_parquet(path)
    model = case.fit({"people": "real/people.parquet"} if case.shape == "named" else source, client=client)
    model.write(target, people=70, seed=1, client=client)
    written = {
        name: pl.read_parquet(Path(target, f"{name}.parquet") if isinstance(case.real, dict) else target)
        for name in tables(case.real)
    }
    assert rows(written) == rows(model.sample(people=70, seed=1))
    assert by_person(written)["age"].mean() == pytest.approx(50, abs=10)


@pytest.mark.parametrize(("shape", "epsilon"), crossed(list(SCHEMAS), [None, 50]))
def test_methods_are_compared(shape, epsilon):
    case = Case(shape, epsilon)
    methods = None if epsilon else ["chain", "copula"]
    result = tabtwin.compare(case.real, methods, schema="schema.toml", seed=0, **case.budget).to_dict()
    is_related = shape in ("related", "stays")
    expected = (
        {"marginals" if case.max_rows == 1 else "simulation"}
        if epsilon
        else {"chain", "chain" if is_related else "copula"}
    )
    assert {one["method"] for one in result["candidates"]} == expected
    assert list(result["skipped"]) == ["copula"] * (is_related and not epsilon)


@pytest.mark.parametrize(("shape", "epsilon"), crossed(["table", "histories"], [None, 50]))
def test_a_table_gives_the_same_twin_alone_and_in_a_dict(shape, epsilon):
    case = Case(shape, epsilon)
    named = case.fit({"t": case.real})
    assert named.sample(seed=1)["t"].equals(case.model.sample(seed=1))
    assert set(named.sample(20, where={"t.plan": "gold"})["t"]["plan"]) == {"gold"}
    assert tabtwin.draft_schema({"t": case.real}) == tabtwin.draft_schema(case.real)
