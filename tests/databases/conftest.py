import pytest
from database_servers import Database, mysql_server, postgres_server, program
from support import need, need_module


@pytest.fixture(scope="session")
def postgres_port():
    need_module("psycopg")
    need(program("initdb"), "PostgreSQL")
    with postgres_server("fsync=off") as server:
        yield server.port


@pytest.fixture(scope="session")
def mysql_port():
    need_module("pymysql")
    need(program("mysqld"), "MySQL or MariaDB")
    with mysql_server() as server:
        yield server.port


@pytest.fixture
def new(request):
    """Makes an empty database of a system."""

    def made(system):
        if system == "duckdb":
            need_module("duckdb")
        return Database.new(system, request.getfixturevalue(f"{system}_port") if system in ("postgres", "mysql") else 0)

    return made
