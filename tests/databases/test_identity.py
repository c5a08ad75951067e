"""The source is known again after it moved or failed over, and by way of a view. A copy is another database."""

import time

import pytest
from database_servers import Database, is_mariadb, mysql_server, numbers, postgres_server
from support import run

import tabtwin

PEOPLE = f"CREATE TABLE people AS SELECT seq AS id, 20 + seq % 9 AS age FROM {numbers(60)}"
QUICK = ("--method", "independent", "--no-audit", "--replace")


def model_of(address, **reading):
    return tabtwin.fit(str(address), "independent", reading=tabtwin.ReadOptions(**reading), seed=0)


def assert_spared(model, database):
    before = database.contents()
    with pytest.raises(tabtwin.TabtwinError, match="the database that the real rows came from"):
        model.write(str(database), table="people", replace=True)
    assert database.contents() == before


def assert_replaced(database):
    assert database.run("SELECT count(*), min(id) > 60 FROM people") == [(60, True)]


def test_postgres_is_known_after_a_restart_or_a_failover_and_a_copy_is_not_taken_for_it(postgres_port):
    with postgres_server("fsync=off") as primary:
        source = Database.new("postgres", primary.port)
        source.run(PEOPLE)
        model = model_of(source)
        with (
            postgres_server("fsync=off", copy_of=primary.port, is_replica=True) as replica,
            postgres_server("fsync=off", copy_of=primary.port) as copy,
        ):
            follower, clone = (Database("postgres", source.name, one.port) for one in (replica, copy))
            assert_spared(model_of(follower), source)
            assert "may be the database" in run("synth", follower, "-o", source, *QUICK).output
            of_clone = model_of(clone)
            copy.stop()
            copy.start()
            assert_spared(of_clone, clone)
            model.write(str(clone), replace=True)
            assert_replaced(clone)
            primary.stop()
            primary.start()
            assert_spared(model, source)
            replica.call("pg_ctl", "-w", "promote")
            assert_spared(model, follower)
            follower.run("CHECKPOINT")
            assert_spared(model, follower)
            # While the source itself takes writes, a promoted server has not taken its place.
            assert run("synth", source, "-o", follower, *QUICK).exit_code == 0
            assert_replaced(follower)


def test_mysql_is_known_on_another_port_and_after_a_failover(mysql_port):
    logged = ["--log-bin=log"] + ["--gtid-mode=ON", "--enforce-gtid-consistency"] * (not is_mariadb())
    with mysql_server("--server-id=11", *logged) as primary, mysql_server("--server-id=12", *logged) as replica:
        source = Database.new("mysql", primary.port)
        source.run("CREATE TABLE people (id int, age int)")
        source.insert("people", [{"id": at, "age": 20 + at % 9} for at in range(1, 61)])
        model = model_of(source)
        follow = (
            f"CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_USER = 'root', "
            f"SOURCE_PORT = {primary.port}"
        )
        if is_mariadb():
            follow = follow.replace("REPLICATION SOURCE", "MASTER").replace("SOURCE_", "MASTER_")
        Database("mysql", "mysql", replica.port).run(f"{follow};\nSTART REPLICA")
        follower = Database("mysql", source.name, replica.port)
        counted = f"SELECT count(*) FROM information_schema.tables WHERE table_schema = '{source.name}'"
        for _ in range(600):
            if Database("mysql", "mysql", replica.port).value(counted) and follower.value(
                "SELECT count(*) FROM people"
            ):
                break
            time.sleep(0.05)
        assert_spared(model_of(follower), source)
        follower.run("STOP REPLICA;\nRESET REPLICA ALL;\nALTER TABLE people FORCE")
        assert_spared(model, follower)
        primary.stop()
        primary.start()
        assert_spared(model, Database("mysql", source.name, primary.port))
        Database("mysql", "mysql", mysql_port).run(f"CREATE DATABASE {source.name}")
        namesake = Database("mysql", source.name, mysql_port)
        namesake.run(PEOPLE)
        model.write(str(namesake), replace=True)
        assert_replaced(namesake)


def test_a_mysql_view_or_query_marks_the_databases_that_it_reads_and_no_other(new):
    real, between, source, other = (new("mysql") for _ in range(4))
    for database in (real, other):
        database.run(PEOPLE)
    between.run(f"CREATE VIEW people AS SELECT * FROM {real.name}.people")
    source.run(f"CREATE VIEW people AS SELECT * FROM {between.name}.people")
    for model in (model_of(source, table="people"), model_of(source, query=f"SELECT * FROM {real.name}.people")):
        assert_spared(model, real)
        model.write(str(other), table="people", replace=True)
        assert_replaced(other)
    assert_spared(model_of(source.with_role("SELECT"), table="people"), real)


def test_a_postgres_foreign_table_marks_the_database_that_it_reads(new):
    real, source = new("postgres"), new("postgres")
    real.run(PEOPLE)
    source.run(
        "CREATE EXTENSION postgres_fdw;\nCREATE SERVER there FOREIGN DATA WRAPPER postgres_fdw "
        f"OPTIONS (host '127.0.0.1', port '{real.port}', dbname '{real.name}');\n"
        "CREATE USER MAPPING FOR postgres SERVER there OPTIONS (user 'postgres');\n"
        "IMPORT FOREIGN SCHEMA public FROM SERVER there INTO public"
    )
    assert_spared(model_of(source, table="people"), real)


def test_postgres_knows_the_publisher_of_a_logical_replica(postgres_port):
    with postgres_server("fsync=off", "wal_level=logical") as server:
        real, source = Database.new("postgres", server.port), Database.new("postgres", server.port)
        real.run(f"{PEOPLE};\nCREATE PUBLICATION all_rows FOR ALL TABLES")
        real.run("SELECT pg_create_logical_replication_slot('reports', 'pgoutput')")
        source.run(
            f"{PEOPLE};\nCREATE SUBSCRIPTION reports CONNECTION '{real}' PUBLICATION all_rows WITH (connect = false)"
        )
        assert_spared(model_of(source), real)
