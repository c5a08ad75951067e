"""What a schema says to do with a table or a column."""

import re
import sqlite3
from pathlib import Path

import argon2
import polars as pl
import pytest
from forum import insert, rows, value
from support import fit, run, saved, unpacked

import tabtwin

pytestmark = pytest.mark.filterwarnings("ignore::tabtwin.TabtwinWarning")
PEOPLE = 60
LOGINS = [f"{word}{number}" for number, word in enumerate(["otter", "maple", "quartz", "ember", "fjord"] * 12)]
TOKEN = "Zq81Lm0Xc7Vb2Nn4Kj9Hg5Fd3"


def database(script=""):
    with sqlite3.connect("real.sqlite") as connection:
        connection.executescript(
            """CREATE TABLE plans (id integer PRIMARY KEY, title text NOT NULL, support_email text, notes text);
            CREATE TABLE users (id integer PRIMARY KEY, username text NOT NULL UNIQUE, host text, password text,
              plan_id integer REFERENCES plans);
            CREATE TABLE visits (id integer PRIMARY KEY, user_id integer NOT NULL REFERENCES users, pages integer)"""
        )
        insert(connection, "plans", [(1, "free", "help@corp.test", None), (2, "paid", "sales@corp.test", None)])
        users = [(one, LOGINS[one], "prod.corp.test", f"realhash{one}", 1 + one % 2) for one in range(1, PEOPLE)]
        insert(connection, "users", [*users, (PEOPLE, "support-bot", "prod.corp.test", "realhash", 2)])
        insert(connection, "visits", [(one, 1 + one % PEOPLE, one % 7) for one in range(1, 200)])
        connection.executescript(script)
    connection.close()
    return "real.sqlite"


def twin(schema="", script="", public="plans", **options):
    """Through a saved model, none of whose files may hold a real hash."""
    model = fit(database(script), schema=saved("schema.toml", schema), public=public, effort="fast", **options)
    assert b"realhash" not in b"".join(unpacked(model).values())
    tabtwin.load("model.tabtwin").write("twin.sqlite", seed=0)
    assert not rows("twin.sqlite", "PRAGMA foreign_key_check")
    return "twin.sqlite"


def tables(path):
    return {name for (name,) in rows(path, "SELECT name FROM sqlite_master WHERE type = 'table'")}


def test_an_empty_table_is_made_with_no_row():
    assert value(twin("tables.visits.empty = true"), "SELECT count(*) FROM visits") == 0


def test_a_foreign_key_to_an_empty_table_is_emptied():
    made = twin("tables.plans.empty = true", public=())
    assert rows(made, "SELECT DISTINCT plan_id FROM users") == [(None,)]


def test_a_table_that_others_need_cannot_be_empty():
    script = "CREATE TABLE clicks (visit_id integer NOT NULL REFERENCES visits); INSERT INTO clicks VALUES (1)"
    with pytest.raises(tabtwin.TabtwinError, match="Make 'clicks' empty too"):
        twin("tables.visits.empty = true", script)


def test_excluded_tables_are_not_made():
    script = "CREATE TABLE log_a (line text); CREATE TABLE log_b (line text)"
    assert tables(twin(script=script, exclude="log_*,visits")) == {"plans", "users"}


def test_an_exclusion_that_matches_nothing_is_refused():
    with pytest.raises(tabtwin.TabtwinError, match="vists"):
        twin(exclude="vists")


def test_chosen_rows_are_copied_with_their_keys_but_not_their_secrets():
    made = twin("tables.users.copy_rows = \"username = 'support-bot'\"")
    assert rows(made, "SELECT id, plan_id, password FROM users WHERE username = 'support-bot'") == [(PEOPLE, 2, "!")]
    assert not {login for (login,) in rows(made, "SELECT username FROM users")} & set(LOGINS)
    assert value(made, "SELECT count(*) FROM users") == PEOPLE + 1


def test_no_row_is_copied_under_a_budget():
    with pytest.raises(tabtwin.TabtwinError, match="copy_rows"):
        twin('tables.users.copy_rows = "id = 1"', epsilon=5, method=None, person="users")


def test_every_row_gets_a_columns_value_in_private_and_public_tables():
    made = twin('tables.users.columns.host.value = "localhost"\ntables.plans.columns.title.value = "plan"')
    assert rows(made, "SELECT DISTINCT host, title FROM users, plans") == [("localhost", "plan")]
    assert b"prod.corp" not in Path("model.tabtwin").read_bytes() + Path(made).read_bytes()


@pytest.mark.parametrize("method", ["chain", "marginals"])
def test_a_lone_tables_column_takes_a_value(method, quick_marginals):
    real = pl.DataFrame({"host": [f"real{one % 3}" for one in range(200)], "age": [one % 50 for one in range(200)]})
    model = fit(real, method, schema=saved("schema.toml", 'columns.host.value = "localhost"'))
    assert set(model.sample(50)["host"]) == {"localhost"}
    assert b"real0" not in b"".join(unpacked(model).values())


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Ask ann.lee@corp.test first", "ann.lee"),
        ("Call +44 20 7946 0958 now", "7946 0958"),
        ("Pay to DE89370400440532013000", "370400440532013000"),
        (f'{{"webhook": "https://hooks.test/{TOKEN}"}}', TOKEN),
        ("postgres://admin:hunter2@db.internal/shop", "hunter2"),
        (f"Set up by {LOGINS[7]} in May", LOGINS[7]),
    ],
)
def test_what_reaches_a_person_or_opens_a_door_is_invented_in_a_public_table(text, secret):
    made = twin(script=f"UPDATE plans SET notes = '{text}' WHERE id = 1")
    [(title, email, notes)] = rows(made, "SELECT title, support_email, notes FROM plans WHERE id = 1")
    assert (title, email.endswith("@example.org")) == ("free", True)
    assert secret not in notes
    assert notes[:4] == text[:4]


def test_a_column_that_is_declared_public_by_name_is_copied():
    made = twin("tables.plans.columns.support_email.public = true")
    assert value(made, "SELECT support_email FROM plans WHERE id = 1") == "help@corp.test"


def test_a_column_that_is_new_since_the_draft_is_not_copied():
    draft = run("schema", database(), "--public", "plans").stdout
    Path("real.sqlite").unlink()
    script = """ALTER TABLE plans ADD owner text; ALTER TABLE plans ADD margin integer NOT NULL DEFAULT 0;
        UPDATE plans SET owner = 'Realname', margin = 4711"""
    made = twin(draft, script, public=())
    assert rows(made, "SELECT title, owner, margin FROM plans") == [("free", None, 1), ("paid", None, 1)]


@pytest.mark.parametrize(
    ("table", "is_copied"),
    [
        ("django_content_type (id, app_label, model)", True),
        ("django_content_type (id, app_label, author)", False),
        ("auth_user_groups (id, user_id, group_id)", False),
    ],
)
def test_a_frameworks_table_is_copied_only_where_name_and_columns_match(table, is_copied):
    name = table.split()[0]
    script = f"CREATE TABLE {table}; INSERT INTO {name} SELECT id, 'realapp' || id, 'm' || id FROM users WHERE id < 4"
    made = twin(script=script)
    assert (rows(made, f"SELECT * FROM {name}") == rows("real.sqlite", f"SELECT * FROM {name}")) == is_copied


def test_the_proposal_can_be_pasted_and_names_no_table_of_people_or_of_their_records():
    script = """CREATE TABLE staff (id integer PRIMARY KEY, email text); INSERT INTO staff VALUES (1, 'ann@corp.test');
        ALTER TABLE visits ADD staff_id integer REFERENCES staff; UPDATE visits SET staff_id = 1;
        ALTER TABLE plans DROP support_email"""
    with pytest.warns(tabtwin.TabtwinWarning) as notes:
        fit(database(script), effort="fast")
    assert re.findall('public="(.*?)"', " ".join(str(note.message) for note in notes)) == ["plans"]


def test_a_declared_polymorphic_link_holds_among_files():
    users = pl.DataFrame({"id": range(PEOPLE), "age": [20 + one % 30 for one in range(PEOPLE)]})
    posts = pl.DataFrame({"id": range(500, 700), "user_id": [one % PEOPLE for one in range(200)]})
    notes = pl.DataFrame(
        {
            "user_id": [one % PEOPLE for one in range(300)],
            "about": ["p", "u", "u"] * 100,
            "thing": [500 + one % 170 if one % 3 == 0 else one * 7 % PEOPLE for one in range(300)],
        }
    )
    schema = """tables.notes.links = [
        { columns = ["user_id"], to = "users" },
        { columns = ["thing"], to = "posts", when = 'about = "p"' },
        { columns = ["thing"], to = "users", when = 'about = "u"' }]"""
    model = fit({"users": users, "posts": posts, "notes": notes}, schema=saved("schema.toml", schema), effort="fast")
    made = model.sample(seed=0)
    for about, name in [("p", "posts"), ("u", "users")]:
        things = set(made["notes"].filter(about=about)["thing"])
        assert len(things) > 20
        assert things <= set(made[name]["id"])


def test_a_password_of_an_unknown_scheme_is_refused_until_its_format_is_declared():
    with pytest.raises(tabtwin.TabtwinError, match="format"):
        fit(database(), effort="fast").sample(dev_password="open sesame")
    schema = saved("schema.toml", 'tables.users.columns.password.format = "$argon2id$"')
    made = fit("real.sqlite", schema=schema, effort="fast").sample(dev_password="open sesame")
    assert argon2.PasswordHasher().verify(made["users"]["password"][0], "open sesame")
