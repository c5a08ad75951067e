"""Work grows in step with the number of tables and the depth of links. It is counted, and never timed."""

import cProfile
import itertools
import pstats
import string
from collections import Counter
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from support import source_of

import tabtwin
from tabtwin.auditing.related import flattening
from tabtwin.columns.observed import Observed
from tabtwin.dataset import proposing
from tabtwin.dataset.resolving import resolve_related
from tabtwin.dp.people_source import open_related
from tabtwin.linked.private import fitting, simulation
from tabtwin.linked.related.sources import MOST_SOURCES, count_name, find_sources
from tabtwin.rules.across import number_column
from tabtwin.rules.selection import select_rules
from tabtwin.schema.spec import RuleChoices, Schema
from tabtwin.schema.toml_file import as_schema
from tabtwin.tables.frames import from_columns
from tabtwin.tables.table_set import TableSet

pytestmark = pytest.mark.filterwarnings("ignore::tabtwin.TabtwinWarning")
ROWS = 60
NAMES = ["people", *(f"part{first}{second}x" for first, second in itertools.product(string.ascii_lowercase, repeat=2))]
KEYS = {
    "serial": lambda place: np.arange(ROWS),
    "sparse": lambda place: place + 1_000 * np.arange(ROWS),
    "text": lambda place: np.array([f"k{place}-{row}" for row in range(ROWS)]),
}


def parents_in(shape, count):
    return {NAMES[place]: NAMES[place - 1 if shape == "chain" else 0] for place in range(1, count)}


def linked_tables(parents, keys="serial"):
    """Only serial keys are pointed at by name."""
    rng = np.random.default_rng(0)
    tables = {}
    for place, name in enumerate(["people", *parents]):
        columns = {f"{name}_id": KEYS[keys](place), "size": rng.integers(9, size=ROWS)}
        if parent := parents.get(name):
            column = f"{parent}_id" if keys == "serial" else "target"
            columns[column] = rng.choice(tables[parent][f"{parent}_id"].to_numpy(), ROWS)
        tables[name] = pl.DataFrame(columns)
    return tables


def table_set(tables):
    return TableSet({name: from_columns(frame.get_columns(), parse=False) for name, frame in tables.items()})


def public_schema(parents):
    tables = {
        name: {
            "key": [f"{name}_id"],
            "links": [{"columns": [f"{parents[name]}_id"], "to": parents[name]}] if name in parents else [],
            "columns": {"size": {"kind": "integer", "bounds": [0, 8]}},
        }
        for name in ["people", *parents]
    }
    return {"person": "people", "max_rows": 4, "tables": tables}


def calls_of(work, *arguments, **settings):
    """The number of function calls, once whatever is imported or cached on first use is there."""
    work(*arguments, **settings)
    with cProfile.Profile() as profile:
        work(*arguments, **settings)
    return pstats.Stats(profile).total_calls


def found_parents(related):
    return {edge.table: edge.link.to for edge in related.structure.edges.values()}


@pytest.mark.parametrize(
    ("shape", "keys"), [("star", "serial"), ("chain", "serial"), ("star", "sparse"), ("chain", "text")]
)
def test_finding_the_links_takes_the_same_work_for_each_table(shape, keys):
    calls = []
    for count in (8, 32):
        parents = parents_in(shape, count)
        given = table_set(linked_tables(parents, keys))
        assert found_parents(resolve_related(given, Schema())) == parents
        calls.append(calls_of(resolve_related, given, Schema()) / count)
    assert calls[1] < 1.15 * calls[0]


def test_of_many_tables_with_one_key_only_the_likeliest_parent_is_joined(monkeypatch):
    joins = Counter()
    parent_rows = proposing.parent_rows

    def counted(child, *others):
        joins[id(child)] += 1
        return parent_rows(child, *others)

    monkeypatch.setattr(proposing, "parent_rows", counted)
    tables = {name: pl.DataFrame({"people_id": KEYS["text"](0), "size": np.arange(ROWS) % 9}) for name in NAMES[:12]}
    assert found_parents(resolve_related(table_set(tables), Schema())) == parents_in("star", 12)
    assert set(joins.values()) == {1}


def test_values_suggest_a_link_whose_orphans_all_stand_first():
    keys = 7 + 1_000 * np.arange(500)
    targets = np.append(-np.arange(1, 251), np.resize(keys, 30_000))
    tables = {"people": pl.DataFrame({"id": keys}), "events": pl.DataFrame({"size": 1.5, "target": targets})}
    assert found_parents(resolve_related(table_set(tables), Schema())) == {"events": "people"}


def test_a_table_with_many_siblings_looks_at_only_the_first_sources():
    calls = []
    for count in (25, 60):
        structure = resolve_related(table_set(linked_tables(parents_in("star", count))), Schema()).structure
        columns = {name: {own: number_column(own) for own in "abcd"} for name in structure.nodes}
        columns["people"] = {count_name(edge): number_column(count_name(edge)) for edge in list(structure.edges)[:3]}
        assert len(find_sources(structure, NAMES[count - 1], columns)) == MOST_SOURCES
        calls.append(calls_of(find_sources, structure, NAMES[count - 1], columns))
    assert calls[0] == calls[1]


@pytest.mark.parametrize("trial", ["bounds._is_supported", "orders._order", "presence._test"])
def test_no_rule_is_tried_for_a_given_column(monkeypatch, trial):
    rng = np.random.default_rng(0)
    values = {name: rng.poisson(2 + place % 2 * 6, 300) + 0.0 for place, name in enumerate(NAMES[:8])}
    columns = {name: number_column(name) for name in values}
    tried = Mock(return_value=None)
    monkeypatch.setattr(f"tabtwin.rules.discovery.{trial}", tried)
    counts = []
    for given in ([], NAMES[1:8]):
        tried.reset_mock()
        select_rules(Observed.of(values), columns, RuleChoices(), least=5, given=given)
        counts.append(tried.call_count)
    assert 0 < counts[1] < counts[0] / 2


def test_keys_that_widen_with_each_level_are_read_with_work_in_step_with_their_columns():
    calls = []
    for depth in (3, 7):
        keys = {name: NAMES[: place + 1] for place, name in enumerate(NAMES[:depth])}
        tables = {name: pl.DataFrame(dict.fromkeys(key, np.arange(5))) for name, key in keys.items()}
        declared = {
            name: {
                "key": key,
                "links": [{"columns": key[:-1], "to": key[-2]}] if key[:-1] else [],
                "columns": {name: {"kind": "integer", "bounds": [0, 9]}},
            }
            for name, key in keys.items()
        }
        schema = as_schema({"person": "people", "max_rows": 4, "tables": declared})
        work = calls_of(open_related, source_of(tables, schema), domain_from_data=False)
        calls.append(work / sum(map(len, keys.values())))
    assert calls[1] < calls[0]


def test_the_audit_passes_a_bounded_number_of_summaries_up_a_chain(monkeypatch):
    means = Mock(wraps=flattening.child_means)
    monkeypatch.setattr(flattening, "child_means", means)
    monkeypatch.setattr(flattening, "MOST_SUMMARIES", 3)
    three = [resolve_related(table_set(linked_tables(parents_in("chain", 10))), Schema())] * 3
    flattening.whole_people(three, {name: flattening.encoded(three, name) for name in NAMES[:10]})
    assert 0 < means.call_count <= len(three) * 9 * (1 + 3)  # each child's own column, and what it was passed


class SimulatedError(Exception):
    """Ends a fit before the ordinary model, with the simulated rows of each table."""


def simulated(monkeypatch, parents, epsilon):
    def stop(people, curator, families, rng):
        raise SimulatedError(families)

    monkeypatch.setattr(fitting, "simulated_tables", stop)
    with pytest.raises(SimulatedError) as stopped:
        tabtwin.fit(
            linked_tables(parents), schema=public_schema(parents), epsilon=epsilon, seed=0, noise=tabtwin.SeededNoise(0)
        )
    return stopped.value.args[0]


@pytest.mark.usefixtures("quick_people")
def test_noisy_counts_do_not_multiply_down_a_chain(monkeypatch):
    # The noise makes each count about even over 0 to 4, which would double the rows at each level.
    families = simulated(monkeypatch, parents_in("chain", 12), epsilon=0.1)
    people = len(families["people"].owners)
    assert max(len(rows.owners) for rows in families.values()) < 1.25 * 4 * people


@pytest.mark.usefixtures("quick_people")
def test_a_column_is_set_against_a_bounded_number_of_its_siblings(monkeypatch):
    tried = []
    encoding_for = simulation.encoding_for

    def counted(*arguments):
        tried[-1] += 1
        return encoding_for(*arguments)

    def given(*arguments, plain=simulation.Simulation._given):
        tried.append(0)
        return plain(*arguments)

    monkeypatch.setattr(simulation, "MOST_TRIED", 5)
    monkeypatch.setattr(simulation, "encoding_for", counted)
    monkeypatch.setattr(simulation.Simulation, "_given", given)
    simulated(monkeypatch, parents_in("star", 8), epsilon=50)
    assert max(tried) == 5 + 2  # with the row's position, and the rows that are left


@pytest.mark.usefixtures("quick_people")
@pytest.mark.parametrize(("epsilon", "people"), [(0.001, 100), (500, 150)])
def test_fewer_people_are_simulated_only_where_the_noise_outweighs_their_error(monkeypatch, epsilon, people):
    monkeypatch.setattr(simulation, "SIMULATED_IN_NOISE", 100)
    assert len(simulated(monkeypatch, parents_in("star", 3), epsilon)["people"].owners) == people
