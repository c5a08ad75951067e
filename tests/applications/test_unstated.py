"""A database that declares no foreign key, and caches its latest rows."""

import datetime as dt
import random
import re
import sqlite3
import tomllib
import warnings
from types import SimpleNamespace

import bcrypt
import polars as pl
import pytest
from faker import Faker
from forum import insert, rows, value
from support import run, unpacked

import tabtwin

SCHEMA = """
CREATE TABLE users (id integer PRIMARY KEY, type text, login text, hashed_password text, salt text);
CREATE TABLE emails (id integer PRIMARY KEY, uid integer, address text);
CREATE TABLE enumerations (id integer PRIMARY KEY, name text);
CREATE TABLE repository (id integer PRIMARY KEY, title text, owner_id integer, num_replies integer, issues integer,
  last_issue_id integer, last_issue_title text);
CREATE TABLE issues (id integer PRIMARY KEY, repo_id integer, poster_id integer, assigned_to_id integer,
  priority_id integer, title text, created datetime, first_reply_id integer, last_reply_id integer);
CREATE TABLE replies (id integer PRIMARY KEY, issue_id integer, reply_author integer, stars integer);
"""
CACHED = """
UPDATE issues SET (first_reply_id, last_reply_id) = (SELECT min(id), max(id) FROM replies WHERE issue_id = issues.id);
UPDATE repository SET (issues, last_issue_id, last_issue_title) =
  (SELECT count(*), max(id), title FROM issues WHERE repo_id = repository.id);
"""
PEOPLE, ISSUES = 120, 300
OWN_HASH = {"tables": {"users": {"columns": {"hashed_password": {"value": "ownhash"}, "salt": {"value": "ownsalt"}}}}}


def tracker(path):
    faker, chance = Faker(), random.Random(0)
    faker.seed_instance(0)
    people = range(3, PEOPLE - 5)
    types = {1: "AnonymousUser", 2: "GroupNonMember"}
    start = dt.datetime(2024, 1, 1)
    with sqlite3.connect(path) as connection:
        connection.executescript(SCHEMA)
        users = [(one, types.get(one, "User"), faker.unique.user_name(), "hash", "salt") for one in range(1, PEOPLE)]
        insert(connection, "users", users)
        insert(connection, "emails", [(place, one, faker.unique.email()) for place, one in enumerate(people, 1)])
        insert(connection, "enumerations", enumerate(["Low", "Normal", "Urgent"], 1))
        owners = [0, *chance.sample(people, 7)]
        repositories = [(one, f"Project {one}", owner, one % 3 + 1, 0, 0, "") for one, owner in enumerate(owners, 1)]
        insert(connection, "repository", repositories)
        issues = [
            (
                one,
                chance.randint(1, 8),
                chance.choice(people),
                chance.choice([0, chance.choice(people)]),
                chance.randint(1, 3),
                faker.sentence(6),
                str(start + dt.timedelta(hours=20 * one + chance.randrange(20))),
                None,
                None,
            )
            for one in range(1, ISSUES + 1)
        ]
        insert(connection, "issues", issues)
        replies = [(one, chance.randint(1, ISSUES), chance.choice(people), one % 5) for one in range(1, 3 * ISSUES)]
        insert(connection, "replies", replies)
        connection.executescript(CACHED)
    connection.close()
    return path


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracker")
    real = tracker(folder / "real.sqlite")
    with warnings.catch_warnings(record=True, action="always") as notes:
        model = tabtwin.fit(real, schema=OWN_HASH, public="repository,enumerations", effort="fast", seed=0)
        model.save(folder / "model.tabtwin")
        tabtwin.load(folder / "model.tabtwin").write(folder / "twin.sqlite", seed=0, dev_password="own")
    said = " ".join(str(note.message) for note in notes)
    return SimpleNamespace(real=real, model=model, twin=folder / "twin.sqlite", said=said)


def test_ids_lead_where_their_values_are_likeliest_and_codes_and_counts_nowhere(made):
    with pytest.warns(tabtwin.TabtwinWarning, match='public=".*enumerations'):
        tables = tomllib.loads(tabtwin.draft_schema(made.real))["tables"]
    assert {(name, *link["columns"], link["to"]) for name, own in tables.items() for link in own["links"]} == {
        ("emails", "uid", "users"),
        ("repository", "owner_id", "users"),
        ("repository", "last_issue_id", "issues"),
        ("issues", "repo_id", "repository"),
        ("issues", "poster_id", "users"),
        ("issues", "assigned_to_id", "users"),
        ("issues", "first_reply_id", "replies"),
        ("issues", "last_reply_id", "replies"),
        ("replies", "issue_id", "issues"),
        ("replies", "reply_author", "users"),
    }


def test_a_public_table_points_at_synthetic_people_and_keeps_its_placeholder(made):
    owners = "SELECT owner_id = 0, owner_id IN (SELECT id FROM users) FROM repository ORDER BY id"
    assert rows(made.twin, owners) == [(1, 0), *[(0, 1)] * 7]


def test_cached_rows_and_counts_are_the_twins_own(made):
    tables = "SELECT * FROM repository, issues WHERE repo_id = repository.id"
    before = rows(made.twin, tables)
    connection = sqlite3.connect(made.twin)
    connection.executescript(f"BEGIN; {CACHED}")
    assert connection.execute(tables).fetchall() == before
    connection.close()


def test_no_cached_title_is_in_the_model(made):
    stored = (
        b"".join(unpacked(made.model).values())
        + str(made.model.fitted.tables["repository"].stored.frame.rows()).encode()
    )
    assert not [title for (title,) in rows(made.real, "SELECT title FROM issues") if title.encode() in stored]


def test_the_newest_row_has_the_highest_key(made):
    times = rows(made.twin, "SELECT created FROM issues ORDER BY id")
    assert times == sorted(times)
    assert len(set(times)) > ISSUES / 2


def test_every_class_of_account_is_there(made):
    assert rows(made.twin, "SELECT DISTINCT type FROM users ORDER BY 1") == rows(
        made.real, "SELECT DISTINCT type FROM users ORDER BY 1"
    )


def test_accounts_are_named_where_the_schema_gives_the_hash(made):
    assert rows(made.twin, "SELECT DISTINCT hashed_password, salt FROM users") == [("ownhash", "ownsalt")]
    login = made.said.partition("type User: ")[2].split(";")[0].rstrip(".")
    assert value(made.twin, f"SELECT type FROM users WHERE login = '{login}'") == "User"


def test_a_column_of_labels_is_no_total_of_its_copies():
    chance = random.Random(0)
    zones = [chance.choice([5, 70, 900]) for _ in range(100)]
    shops = pl.DataFrame({"shop_id": range(100), "zone": zones})
    sales = [(one % 100, zones[one % 100], chance.randint(1, 90)) for one in range(400)]
    tables = {"shops": shops, "sales": pl.DataFrame(sales, ["shop_id", "zone", "amount"], orient="row")}
    rules = {"keep": ["zone = sum(sales.zone) / count(sales)"]}
    schema = {"tables": {"shops": {"columns": {"zone": {"kind": "category"}}, "rules": rules}}}
    model = tabtwin.fit(tables, schema=schema, person="shops", effort="fast", seed=0)
    assert set(model.sample(seed=0)["shops"]["zone"]) == {5, 70, 900}


def test_a_public_title_in_private_rows_is_no_leak():
    faker, chance = Faker(), random.Random(0)
    faker.seed_instance(0)
    titles = [faker.unique.sentence(8) for _ in range(300)]
    pages = [chance.randrange(300) for _ in range(200)]
    tables = {
        "users": pl.DataFrame({"user_id": range(60), "age": [20 + one % 40 for one in range(60)]}),
        "pages": pl.DataFrame({"page_id": range(300), "title": titles}),
        "edits": pl.DataFrame({"user_id": [one % 60 for one in pages], "page_id": pages}).with_columns(
            label=pl.Series(titles).gather(pages), words=pl.Series(pages) % 7
        ),
    }
    tabtwin.write(tables, "real")
    made = run("synth", "real", "-o", "twin", "--public", "pages", "--effort", "fast", "--seed", 0)
    assert made.exit_code == 0
    assert "Column label" not in made.output
    assert set(tabtwin.read("twin")["edits"]["label"]) <= set(titles)


def test_accounts_open_whose_hashes_are_bytes_in_a_table_that_knows_only_their_logins():
    connection = sqlite3.connect(tracker("real.sqlite"))
    connection.executescript(
        """DROP TABLE repository; DROP TABLE issues; DROP TABLE replies;
        ALTER TABLE users DROP hashed_password; ALTER TABLE users DROP salt;
        CREATE TABLE users_info (id integer PRIMARY KEY, username text, password blob);
        INSERT INTO users_info SELECT id + 500, login, CAST('$2b$04$real' AS blob) FROM users;
        CREATE TABLE servers (id integer PRIMARY KEY);
        CREATE TABLE services (id integer PRIMARY KEY, server_id integer REFERENCES servers);
        INSERT INTO services VALUES (1, NULL)"""
    )
    connection.close()
    with pytest.warns(tabtwin.TabtwinWarning) as notes:
        tabtwin.fit("real.sqlite", public="services", effort="fast", seed=0).write("twin.sqlite", dev_password="own")
    login = re.search(r"type AnonymousUser: (\w+)", " ".join(str(note.message) for note in notes))[1]
    accounts = "SELECT type, password FROM users JOIN users_info ON username = login"
    [(kind, stored)] = rows("twin.sqlite", f"{accounts} WHERE login = '{login}'")
    assert (kind, bcrypt.checkpw(b"own", stored)) == ("AnonymousUser", True)


def test_no_table_is_proposed_that_may_hold_peoples_keys_or_that_names_nothing():
    connection = sqlite3.connect(tracker("real.sqlite"))
    connection.executescript(
        """CREATE TABLE tags (enumeration_id integer, actor integer);
        CREATE TABLE colours (enumeration_id integer, actor integer);
        INSERT INTO tags SELECT priority_id, poster_id FROM issues;
        INSERT INTO colours SELECT priority_id, id % 3 FROM issues;
        CREATE TABLE texts (id integer PRIMARY KEY, item integer); INSERT INTO texts SELECT id, 1000 + id FROM issues;
        CREATE TABLE words (text_id integer, word text); INSERT INTO words SELECT id % 20 + 1, title FROM issues"""
    )
    connection.close()
    with pytest.warns(tabtwin.TabtwinWarning) as notes:
        tabtwin.draft_schema("real.sqlite")
    [proposed] = re.findall('public="(.*?)"', " ".join(str(note.message) for note in notes))
    assert set(proposed.split(",")) == {"enumerations", "colours"}
