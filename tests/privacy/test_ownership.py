"""Whose a row is: the shapes of links that settle it, those that need an `owner`, and keys that people share."""

import json
import re
import tomllib

import numpy as np
import polars as pl
import pytest
import tomli_w
from database_replay import check_databases, database
from hypothesis import given, settings
from hypothesis import strategies as st
from replay import check_replay
from support import run, saved, source_of, unpacked

import tabtwin
from tabtwin.dataset import ownership
from tabtwin.dataset.declared_families import plan_related
from tabtwin.dataset.reading import read_dataset
from tabtwin.dp import dataset as entry_point
from tabtwin.dp.capping import kept_rows
from tabtwin.dp.people_source import open_related
from tabtwin.dp.shared_keys import check_keys
from tabtwin.schema.toml_file import as_schema

pytestmark = [
    pytest.mark.usefixtures("quick_people"),
    pytest.mark.filterwarnings("ignore::tabtwin.TabtwinWarning"),
]


def schema_of(text, person="users", **settings):
    """From links such as "visits.patient>users", where each table's key is `id`."""
    tables = {"users": {"key": ["id"], "links": []}}
    for name, column, to in re.findall(r"(\w+)\.(\w+)>(\w+)", text):
        for table in (name, to):
            tables.setdefault(table, {"key": ["id"], "links": []})
        tables[name]["links"].append({"columns": [column], "to": to})
    tables = {name: table | settings.get(name, {}) for name, table in tables.items()}
    return {"person": person, "max_rows": 4, "tables": tables}


def owners_of(schema):
    plan = plan_related(dict.fromkeys(schema["tables"]), as_schema(schema))
    return {name: branch.owner.columns for name, branch in plan.branches.items() if branch.owner}


def offered(error):
    """The lines to paste, for each table."""
    sections = re.split(r"Under \[tables\.(\w+)\]", str(error))[1:]
    return {
        name: [tomllib.loads(line)["owner"] for line in text.splitlines()[1:]]
        for name, text in zip(sections[::2], sections[1::2], strict=True)
    }


@pytest.mark.parametrize(
    ("links", "asked"),
    [
        ("mail.sender>users mail.reader>users", {"mail": ["sender", "reader"]}),
        ("visits.patient>users drugs.visit>visits drugs.author>users", {"drugs": ["visit", "author"]}),
        ("a.user>users b.user>users c.a>a c.b>b d.c>c", {"c": ["a", "b"]}),
        ("a.user>users b.first>a b.second>a", {"b": ["first", "second"]}),
        ("a.user>users a.b>b b.user>users b.a>a", {"a": ["user", "b"], "b": ["user", "a"]}),
        ("a.one>users a.two>users b.a>a b.user>users", {"a": ["one", "two"], "b": ["a", "user"]}),
    ],
    ids=["two direct", "direct and long", "two long", "two to one parent", "cycle", "one below another"],
)
def test_several_paths_to_the_person_are_refused_until_one_is_named(links, asked):
    with pytest.raises(tabtwin.TabtwinError, match="Several foreign keys") as caught:
        owners_of(schema_of(links))
    assert offered(caught.value) == {name: [[column] for column in columns] for name, columns in asked.items()}
    for last in (0, 1):
        chosen = {name: [columns[0]] for name, columns in asked.items()}
        name = next(iter(asked))
        chosen[name] = [asked[name][last]]
        settings = {name: {"owner": owner} for name, owner in chosen.items()}
        assert owners_of(schema_of(links, **settings)).items() >= chosen.items()


@pytest.mark.parametrize(
    ("links", "settings"),
    [
        ("a.parent>a a.user>users", {}),
        ("users.manager>users users.mentor>users a.user>users", {}),
        ("users.latest>a a.user>users", {}),
        ("a.best>b a.user>users b.a>a", {}),
        ("a.kind>kinds a.user>users", {"kinds": {"public": True}}),
    ],
    ids=["self link", "among people", "from the people", "to a child", "to a public table"],
)
def test_a_link_that_cannot_own_a_row_needs_no_choice(links, settings):
    assert owners_of(schema_of(links, **settings))["a"] == ["user"]


def test_a_wider_link_settles_it_only_if_it_leads_on_to_the_same_person():
    wide = {"columns": ["patient", "day"], "to": "visits"}
    schema = schema_of(
        "visits.patient>users visits.doctor>users drugs.patient>users",
        visits={"key": ["patient", "day"], "owner": ["patient"]},
    )
    schema["tables"]["drugs"]["links"].append(wide)
    assert owners_of(schema)["drugs"] == ["patient", "day"]
    schema["tables"]["visits"]["owner"] = ["doctor"]
    with pytest.raises(tabtwin.TabtwinError, match="Several foreign keys lead from drugs"):
        owners_of(schema)
    schema["tables"]["drugs"]["owner"] = ["day", "patient"]
    assert owners_of(schema)["drugs"] == ["patient", "day"]


def test_where_a_column_names_the_person_it_owns_its_table():
    schema = schema_of("users.referrer>users a.stay>users", person="users.patient", users={"owner": ["patient"]})
    assert owners_of(schema) == {"users": ["patient"], "a": ["stay"]}


@pytest.mark.parametrize(
    ("links", "settings", "message"),
    [
        ("a.user>users", {"a": {"owner": ["usr"]}}, r'no foreign key has those columns.*\["user"\]'),
        ("a.user>users", {"a": {"owner": "user"}}, "owner must be the columns of one foreign key"),
        ("a.user>users", {"a": {"owner": []}}, "owner must be the columns of one foreign key"),
        ("users.boss>users", {"users": {"owner": ["boss"]}}, "its own person"),
        ("a.user>users a.up>a", {"a": {"owner": ["up"]}}, "does not lead to the people's table"),
        ("a.user>users a.b>b", {"a": {"owner": ["b"]}, "b": {"public": True}}, "does not lead to the people's table"),
        ("a.user>users a.b>b b.a>a", {"a": {"owner": ["b"]}}, "does not lead to the people's table"),
        ("a.b>b", {"a": {"owner": ["b"], "public": True}, "b": {"public": True}}, "public table's rows are nobody's"),
    ],
)
@pytest.mark.parametrize("epsilon", [None, 1])
def test_a_wrong_owner_is_refused_with_or_without_a_budget(links, settings, message, epsilon):
    schema = schema_of(links, **settings)
    del schema["max_rows"]
    tables = {
        name: pl.DataFrame({column: range(40) for column in ["id", *(link["columns"][0] for link in table["links"])]})
        for name, table in schema["tables"].items()
    }
    with pytest.raises(tabtwin.TabtwinError, match=message):
        tabtwin.fit(tables, schema=schema, epsilon=epsilon)


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(["users", *"abcd"])), max_size=8))
def test_a_plan_is_made_only_where_each_table_has_one_path_to_the_person(pairs):
    schema = schema_of(" ".join(f"{name}.c{number}>{to}" for number, (name, to) in enumerate(pairs)))

    def paths(name, seen=()):
        return name == "users" or sum(
            paths(to, (*seen, name)) for one, to in pairs if one == name and to not in (*seen, name)
        )

    if all(paths(name) == 1 for name in schema["tables"]):
        assert len(owners_of(schema)) == len(schema["tables"]) - 1
    else:
        with pytest.raises(tabtwin.TabtwinError, match=r"Several foreign keys|No declared foreign key"):
            owners_of(schema)


def prescribing(extra=0):
    """Forty of the people are staff. One more patient may have `extra` prescriptions, from whoever is on duty."""
    rng = np.random.default_rng(0)
    people = [*range(1, 301), *[999] * bool(extra)]
    drugs = [(999, author % 40 + 1, "rare") for author in range(extra)]
    drugs += [(visit, int(rng.integers(1, 41)), "usual") for visit in range(1, 301, 3)]
    return f"""
        CREATE TABLE users (id integer PRIMARY KEY);
        CREATE TABLE visits (id integer PRIMARY KEY, patient integer NOT NULL REFERENCES users (id));
        CREATE TABLE drugs (
            visit integer NOT NULL REFERENCES visits (id), author integer NOT NULL REFERENCES users (id), name text
        );
        INSERT INTO users VALUES {", ".join(f"({one})" for one in people)};
        INSERT INTO visits VALUES {", ".join(f"({one}, {one})" for one in people)};
        INSERT INTO drugs VALUES {", ".join(map(str, drugs))}
    """


def prescriptions(**settings):
    drugs = {"columns": {"name": {"values": ["usual", "rare"]}}, **settings}
    return {"person": "users", "max_rows": 4, "tables": {"drugs": drugs}}


@pytest.mark.parametrize("suffix", [".sqlite", ".duckdb"])
def test_a_patient_moves_no_more_than_one_person_may_once_the_owner_is_named(suffix):
    assert check_databases(prescribing(), prescribing(200), suffix, schema=prescriptions(owner=["visit"])) > 0.3
    guarantee = tabtwin.load("model.tabtwin").to_dict()["privacy"]["guarantee"]
    assert "the person whom its visit leads to" in guarantee


def test_the_replay_catches_a_row_that_is_taken_for_its_authors(monkeypatch):
    def shortest(links, owners):
        return next((link for link in links if link.to == "users"), None)

    monkeypatch.setattr(ownership, "_widest", shortest)
    with pytest.raises(AssertionError, match="times as far as the ledger allows"):
        check_databases(prescribing(), prescribing(200), schema=prescriptions())


def test_the_command_prints_lines_to_paste_and_spends_nothing():
    tabtwin.account("spent.json", epsilon=8)
    saved("public.toml", tomli_w.dumps(prescriptions()))
    budget = ["--schema", "public.toml", "--epsilon", 1, "--account", "spent.json"]
    result = run("synth", database(prescribing()), "-o", "twin", *budget)
    assert result.exit_code == 2
    assert sorted(offered(result.stderr)["drugs"]) == [["author"], ["visit"]]
    assert tabtwin.account("spent.json").epsilon == 0


def test_a_draft_offers_the_choices_and_keeps_the_one_that_was_made():
    source = database(prescribing())
    draft = tabtwin.draft_schema(source, person="users")
    assert sorted(re.findall(r"(?m)^# owner = (\S+)", draft)) == ['["author"]', '["visit"]']
    saved("chosen.toml", draft.replace('# owner = ["author"]', 'owner = ["author"]'))
    saved("again.toml", tabtwin.draft_schema(source, schema="chosen.toml"))
    owners = {name: table.owner for name, table in as_schema("again.toml").tables.items()}
    assert owners == {"users": None, "visits": None, "drugs": ["author"]}


@pytest.mark.parametrize(("owner", "people"), [("visit", 100), ("author", 40)])
def test_without_a_budget_the_owner_says_whose_rows_stay_together(owner, people):
    schema = as_schema({"person": "users", "tables": {"drugs": {"owner": [owner]}}})
    related = read_dataset(source_of(database(prescribing()), schema))
    assert related.structure.nodes["drugs"].owner.link.columns == [owner]
    assert 0.8 * people < len(set(related.people_of("drugs"))) <= people


@pytest.mark.parametrize("owners", [{"a": "b", "b": "user"}, {"a": "user", "b": "a"}])
def test_without_a_budget_a_cycle_is_never_cut_at_an_owner(owners):
    settings = {name: {"owner": [column]} for name, column in owners.items()}
    schema = as_schema(schema_of("a.user>users a.b>b b.user>users b.a>a", **settings))
    rng = np.random.default_rng(0)
    tables = {
        name: pl.DataFrame({"id": range(60), "user": rng.integers(60, size=60), other: rng.integers(60, size=60)})
        for name, other in ("ab", "ba")
    }
    related = read_dataset(source_of(tables | {"users": pl.DataFrame({"id": range(60)})}, schema))
    assert {name: related.structure.nodes[name].owner.link.columns[0] for name in owners} == owners


SHOP = schema_of(
    "orders.user>users lines.order>orders",
    lines={"key": [], "columns": {"item": {"values": ["usual", "rare"]}}},
)


def shop(orders=(), user="999", users=("999",)):
    """Each of 300 people has an order of one line. One more has these `orders`, of a rare line each."""
    numbers = [str(number) for number in range(300)]
    return {
        "users": pl.DataFrame({"id": [*users, *numbers]}),
        "orders": pl.DataFrame({"id": [*orders, *numbers], "user": [user] * len(orders) + numbers}),
        "lines": pl.DataFrame({"order": [*orders, *numbers], "item": ["rare"] * len(orders) + ["usual"] * 300}),
    }


def shop_model(tables, noise, schema=SHOP, **options):
    return unpacked(tabtwin.fit(tables, schema=schema, epsilon=3, seed=0, noise=noise, **options))


def by_code(tables):
    """The same, where the orders point at a column of the people that is not their key."""
    schema = json.loads(json.dumps(SHOP))
    schema["tables"]["orders"]["links"][0]["at"] = ["code"]
    return tables | {"users": tables["users"].with_columns(id=pl.int_range(pl.len()), code="id")}, schema


OWN = ["a", "b", "c", "d"]
SHARED = {
    "a key": (shop(["217"]), SHOP),
    "past the cap": (shop([*OWN, "217"]), SHOP),
    "with decimals": (shop(["217.0"]), SHOP),
    "with spaces": (shop([" 217 "]), SHOP),
    "with an orphan": (shop(["217"], users=()), SHOP),
    "with an empty link": (shop(["217"], user=None), SHOP),
    "the people's key": (shop(users=["217.0"]), SHOP),
    "another column": by_code(shop(users=["217"])),
}


@pytest.mark.parametrize("case", SHARED)
def test_a_key_that_people_share_is_refused_with_no_value_and_spends_nothing(case):
    tables, schema = SHARED[case]
    tabtwin.account("spent.json", epsilon=8)
    with pytest.raises(tabtwin.TabtwinError, match=r"value of (the key )?(id|code)\b.*Make it unique") as caught:
        shop_model(tables, None, schema, account="spent.json")
    assert "217" not in str(caught.value)
    assert tabtwin.account("spent.json").epsilon == 0


def test_a_person_who_repeats_a_key_of_their_own_is_one_person():
    assert check_replay(shop_model, shop(users=()), shop(["a"] * 50, users=["999"] * 2)) > 0.3


def test_the_owners_audit_takes_a_person_who_repeats_a_column_that_is_pointed_at():
    schema = json.loads(json.dumps(SHOP))
    schema["tables"]["orders"]["key"] = []
    schema["tables"]["lines"]["links"][0]["at"] = ["id"]
    saved("public.toml", tomli_w.dumps(schema))
    tabtwin.write(shop(["a", "a"]), "real")
    assert run("synth", "real", "-o", "twin", "--schema", "public.toml", "--epsilon", 10).exit_code == 0


def test_the_replay_catches_a_shared_key(monkeypatch):
    monkeypatch.setattr(entry_point, "check_keys", lambda *arguments: None)
    with pytest.raises(AssertionError, match="times as far as the ledger allows"):
        check_replay(shop_model, shop(users=()), shop([str(number) for number in range(100)]))


KEYS = st.sampled_from(["1", "1.0", "2", "3", "4", "5", "6", None])


@settings(max_examples=40)
@given(st.lists(st.tuples(KEYS, st.sampled_from(["p", "q", "gone", None])), max_size=5), st.lists(KEYS, max_size=8))
def test_unless_it_is_refused_a_persons_rows_are_kept_whoever_else_is_there(orders, lines):
    schema = as_schema(SHOP | {"max_rows": 2})

    def kept_of_p(orders, lines):
        tables = {
            "users": pl.DataFrame({"id": ["p", "q"]}),
            "orders": pl.DataFrame(orders, {"id": pl.String, "user": pl.String}, orient="row"),
            "lines": pl.DataFrame(lines, {"order": pl.String, "item": pl.String}, orient="row"),
        }
        source = open_related(source_of(tables, schema), domain_from_data=False)
        frames = source.frames()
        check_keys(source.plan, source.sources, frames)
        kept = kept_rows(source.plan, frames)["lines"]
        return frames["lines"]["item"].gather(kept.rows[kept.people == 0]).to_list()

    lines = [(key, f"item {number}") for number, key in enumerate(lines)]
    holders = {(float(key), user == "p", user == "q") for key, user in orders if key}
    if len({holder[0] for holder in holders}) < len(holders):
        with pytest.raises(tabtwin.TabtwinError, match="several people"):
            kept_of_p(orders, lines)
    else:
        others = {key for key, is_p, _ in holders if not is_p}
        alone = [line for line in lines if line[0] and float(line[0]) not in others]
        assert kept_of_p(orders, lines) == kept_of_p([order for order in orders if order[1] == "p"], alone)
