"""The contract: each public operation, on each shape of data, with and without a budget."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import run

import tabtwin

PEOPLE = 300
SCHEMAS = {
    "table": 'person = "person_id"',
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
    shapes = {"table": people, "histories": people.join(visits, "person_id", maintain_order="left_right")}
    return shapes.get(shape, {"people": people, "visits": visits})


def tables(data):
    return data if isinstance(data, dict) else {"people": data}


def rows(data):
    return {name: frame.cast(pl.String).rows() for name, frame in tables(data).items()}


def by_person(data):
    return tables(data)["people"].unique("person_id")


def path_for(shape, stem):
    return stem if shape == "related" else f"{stem}.parquet"


class Case:
    models = {}  # noqa: RUF012

    def __init__(self, shape, epsilon):
        self.shape = shape
        self.epsilon = epsilon
        self.real = real(shape)
        self.max_rows = 1 if shape == "table" else 3
        Path("schema.toml").write_text(SCHEMAS[shape])

    @property
    def model(self):
        key = (self.shape, self.epsilon)
        if key not in self.models:
            budget = {"epsilon": self.epsilon, "max_rows": self.max_rows, "domain_from_data": True}
            options = budget | {"noise": tabtwin.SeededNoise(0)} if self.epsilon else {"effort": "fast"}
            self.models[key] = tabtwin.fit(self.real, schema="schema.toml", seed=0, **options)
        return self.models[key]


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
    options = options if case.epsilon else ["--effort", "fast"]
    result = run("synth", source, "-o", target, "--schema", "schema.toml", "--seed", 0, "--json", "out.json", *options)
    figures = json.loads(Path("out.json").read_text())
    assert (result.exit_code, figures["withheld"], type(figures["losses"])) == (0, None, list)
    assert figures["verdict"].keys() >= {"fidelity", "privacy"}
    assert tables(tabtwin.read(target)).keys() == tables(case.real).keys()
