"""Throwaway databases of each system. The servers are real, and listen on loopback only."""

import contextlib
import itertools
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SYSTEMS = ("sqlite", "postgres", "mysql", "duckdb")
PASSWORD = "s3cret/p@ss#word"
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
POSTGRES_USER = "nobody" if IS_ROOT else None  # it refuses to run as root
NUMBERS = itertools.count()


def program(name):
    """Debian keeps servers off the PATH."""
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *folders]))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class PostgresServer:
    """The role `postgres` is trusted, and any other needs its password."""

    folder: str
    port: int
    settings: tuple

    def call(self, name, *arguments):
        command = [program(name), "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, user=POSTGRES_USER, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = [
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            f"port={self.port}",
            "password_encryption=scram-sha-256",
        ]
        options += self.settings
        self.call("pg_ctl", "-w", "-l", f"{self.folder}/log", "-o", " ".join(f"-c {one}" for one in options), "start")

    def stop(self):
        if Path(self.folder, "data/postmaster.pid").exists():
            self.call("pg_ctl", "-m", "immediate", "stop")


@contextlib.contextmanager
def postgres_server(*settings, copy_of=None, is_replica=False):
    with tempfile.TemporaryDirectory() as folder:
        if POSTGRES_USER:
            shutil.chown(folder, POSTGRES_USER)
        server = PostgresServer(folder, free_port(), settings)
        if copy_of:
            source = f"postgresql://postgres@127.0.0.1:{copy_of}"
            server.call("pg_basebackup", "-d", source, "-c", "fast", "--no-sync", *["-R"] * is_replica)
        else:
            server.call("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
            rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
            Path(folder, "data/pg_hba.conf").write_text(rules + "host replication postgres 127.0.0.1/32 trust\n")
        server.start()
        try:
            yield server
        finally:
            server.stop()


def is_mariadb():
    """The tests take the first `mysqld` that they find, which may be either's."""
    return (
        "MariaDB" in subprocess.run([program("mysqld"), "--version"], capture_output=True, text=True, check=True).stdout
    )


@dataclass
class MysqlServer:
    folder: str
    settings: tuple
    port: int = 0
    process: subprocess.Popen | None = None

    @property
    def common(self):
        small = "--innodb-log-file-size=8M" if is_mariadb() else "--innodb-redo-log-capacity=8M"
        return ["--no-defaults", f"--datadir={self.folder}/data", small, *["--user=root"] * IS_ROOT]

    def start(self):
        """On a new port each time."""
        import pymysql

        self.port = free_port()
        listening = [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.folder}/socket"]
        quick = ["--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0", "--loose-mysqlx=0"]
        command = [program("mysqld"), *self.common, *listening, *quick, *self.settings]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with (
                contextlib.suppress(pymysql.OperationalError),
                pymysql.connect(port=self.port, host="127.0.0.1", user="root"),
            ):
                return
            time.sleep(0.05)
        raise RuntimeError("The server did not start.")

    def stop(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def mysql_server(*settings):
    with tempfile.TemporaryDirectory() as folder:
        server = MysqlServer(folder, settings)
        install = [program("mysqld"), *server.common, "--initialize-insecure"]
        if is_mariadb():
            install = [
                program("mariadb-install-db"),
                *server.common,
                "--auth-root-authentication-method=normal",
                "--skip-test-db",
            ]
        subprocess.run(install, check=True, capture_output=True)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@dataclass(frozen=True)
class Database:
    """Reached through the driver alone, so that no check rests on tabtwin's own reading."""

    system: str
    name: str
    port: int = 0

    @classmethod
    def new(cls, system, port=0):
        name = f"db{next(NUMBERS)}"
        if port:
            cls(system, {"postgres": "postgres", "mysql": "mysql"}[system], port).run(f"CREATE DATABASE {name}")
        return cls(system, name, port)

    def address(self, login=None, host="127.0.0.1"):
        if not self.port:
            return str(Path(f"{self.name}.{self.system}").resolve())
        scheme, owner = ("postgresql", "postgres") if self.system == "postgres" else ("mysql", "root")
        return f"{scheme}://{login or owner}@{host}:{self.port}/{self.name}"

    def __str__(self):
        return self.address()

    def connect(self):
        if self.system == "sqlite":
            connection = sqlite3.connect(self.address(), isolation_level=None)
            connection.execute("PRAGMA foreign_keys = ON")
            return connection
        if self.system == "duckdb":
            import duckdb

            return duckdb.connect(self.address())
        if self.system == "postgres":
            import psycopg

            return psycopg.connect(self.address(), autocommit=True)
        import pymysql

        mode = "ANSI_QUOTES,STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES"
        return pymysql.connect(
            host="127.0.0.1", port=self.port, user="root", database=self.name, autocommit=True, sql_mode=mode
        )

    def run(self, script):
        """Statements end in a semicolon and a line break. Returns the rows of the last."""
        with contextlib.closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in filter(str.strip, script.split(";\n")):
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    @property
    def version(self):
        """PostgreSQL's major one."""
        return int(self.value("SHOW server_version_num")) // 10_000

    def with_role(self, rights, on=None):
        """The address of a new role with a password, and only these rights."""
        role = f"role_{next(NUMBERS)}"
        if self.system == "postgres":
            self.run(
                f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}';\n"
                f"GRANT {rights} ON {on or 'ALL TABLES IN SCHEMA public'} TO {role}"
            )
        else:
            user = f"{role}@'127.0.0.1'"
            self.run(
                f"CREATE USER {user} IDENTIFIED BY '{PASSWORD}';\nGRANT {rights} ON {on or f'{self.name}.*'} TO {user}"
            )
        return self.address(f"{role}:{PASSWORD}")

    def value(self, sql):
        return self.run(sql)[0][0]

    def insert(self, table, rows):
        names = ", ".join(f'"{name}"' for name in rows[0])
        values = ",\n".join("(" + ", ".join(map(literal, row.values())) + ")" for row in rows)
        self.run(f'INSERT INTO "{table}" ({names}) VALUES {values}')

    def tables(self):
        if self.system == "sqlite":
            listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            return sorted(row[0] for row in self.run(listed)) if Path(self.address()).exists() else []
        if self.system == "duckdb" and not Path(self.address()).exists():
            return []
        schema = "database()" if self.system == "mysql" else "current_schema()"
        own = f"table_schema = {schema} AND table_type = 'BASE TABLE'"
        listed = f"SELECT table_name FROM information_schema.tables WHERE {own}"
        return sorted(row[0] for row in self.run(listed))

    def contents(self):
        quoted = {name: name.replace('"', '""') for name in self.tables()}
        return {name: sorted(map(repr, self.run(f'SELECT * FROM "{own}"'))) for name, own in quoted.items()}


def numbers(count):
    """What follows FROM, in any system, for a column `seq` from 1."""
    return (
        f"(WITH RECURSIVE r(seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM r WHERE seq < {count}) SELECT seq FROM r) n"
    )


def literal(value):
    if value is None or isinstance(value, bool | int | float):
        return "NULL" if value is None else str(value)
    return "'" + str(value).replace("'", "''") + "'"
