"""A nightly refresh: the rows of the target that outlast it, later migrations, and dumps."""

import subprocess
from pathlib import Path

import pytest
from database_servers import SYSTEMS, program
from support import fit, saved

import tabtwin

pytestmark = pytest.mark.filterwarnings("ignore::tabtwin.TabtwinWarning")
PEOPLE = 80
TABLES = """CREATE TABLE alembic_version (version_num varchar(32) PRIMARY KEY);
CREATE TABLE roles (id int PRIMARY KEY, name varchar(20) NOT NULL);
CREATE TABLE users (id int PRIMARY KEY, email varchar(80) NOT NULL UNIQUE, password varchar(200), joined date);
CREATE TABLE user_roles (user_id int NOT NULL, role_id int NOT NULL, PRIMARY KEY (user_id, role_id),
  FOREIGN KEY (user_id) REFERENCES users (id), FOREIGN KEY (role_id) REFERENCES roles (id));
CREATE TABLE notes (id int PRIMARY KEY, user_id int NOT NULL, stars int, FOREIGN KEY (user_id) REFERENCES users (id))"""
ODD_NAME = "it's a \\ and a ;"
KEEP = "tables.users.keep_target_rows = \"email LIKE '%@team.test'\""


def application(database, version, domain, people):
    database.run(TABLES)
    database.insert("alembic_version", [{"version_num": version}])
    database.insert("roles", [{"id": 1, "name": "admin"}, {"id": 2, "name": ODD_NAME}])
    users = [
        {
            "id": one,
            "email": f"member{one}@{domain}",
            "password": f"{domain}hash",
            "joined": f"2024-01-{1 + one % 28:02}",
        }
        for one in people
    ]
    database.insert("users", users)
    database.insert("user_roles", [{"user_id": one, "role_id": 1 + one % 2} for one in people])
    database.insert("notes", [{"id": one, "user_id": one, "stars": one % 5} for one in people])
    return database


def model_of(source, schema=""):
    application(source, "old", "corp.test", range(1, PEOPLE + 1))
    fit(str(source), schema=saved("schema.toml", schema), public="roles", effort="fast").save("model.tabtwin")
    return tabtwin.load("model.tabtwin")


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_teams_accounts_and_a_later_migration_outlast_every_refresh(new, system):
    model = model_of(new(system), KEEP)
    target = application(new(system), "new", "team.test", [2, 3, *range(PEOPLE + 1, PEOPLE + 9)])
    target.insert("users", [{"id": 5, "email": "stale@corp.test"}])
    target.run("ALTER TABLE notes ADD COLUMN colour varchar(9) DEFAULT 'red';\nALTER TABLE notes ADD COLUMN due date")
    team = "SELECT * FROM users JOIN user_roles ON user_id = id WHERE email LIKE '%@team.test' ORDER BY id"
    before = target.run(team)
    for seed in range(2):
        model.write(str(target), seed=seed, replace=True)
        assert target.run(team) == before
        assert target.value("SELECT count(*) FROM users") == PEOPLE + len(before)
        assert target.value("SELECT count(*) FROM users WHERE email LIKE '%corp.test'") == 0
        assert (
            target.value("SELECT count(*) FROM notes JOIN users u ON u.id = user_id WHERE email LIKE '%team.test'") == 0
        )
        assert target.run("SELECT DISTINCT colour, due FROM notes") == [("red", None)]
        assert target.run("SELECT * FROM alembic_version") == [("new",)]


@pytest.mark.parametrize(
    "condition", ["id IN (SELECT id FROM notes)", "1 = 1); DROP TABLE notes; --", "1 = 1) OR (1 = 1", "no_such = 1"]
)
def test_a_condition_that_is_not_on_the_tables_own_columns_is_refused(new, condition):
    model = model_of(new("sqlite"), f'tables.users.keep_target_rows = "{condition}"')
    target = application(new("sqlite"), "new", "team.test", [2, 3])
    before = target.contents()
    with pytest.raises(tabtwin.TabtwinError, match=r"keep_target_rows|no_such"):
        model.write(str(target), replace=True)
    assert target.contents() == before


@pytest.mark.parametrize("system", ["postgres", "mysql"])
def test_the_systems_own_client_loads_a_dump_as_the_database_is_written(new, system):
    model = model_of(new(system))
    written, loaded = new(system), new(system)
    model.write(str(written), seed=0)
    model.write("twin.sql", seed=0)
    with Path("twin.sql").open("rb") as dump:
        subprocess.run(client(loaded), stdin=dump, check=True, capture_output=True)
    assert loaded.contents() == written.contents()
    assert loaded.value("SELECT name FROM roles WHERE id = 2") == ODD_NAME
    with pytest.raises(Exception, match="foreign key"):
        loaded.insert("notes", [{"id": 0, "user_id": -1}])


def client(database):
    if database.system == "postgres":
        return [program("psql"), "--no-psqlrc", "--set", "ON_ERROR_STOP=1", str(database)]
    return [program("mysql"), "--no-defaults", "-h127.0.0.1", f"-P{database.port}", "-uroot", database.name]
