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
NUMBERS = itertools.count()


def program(name):
    """Debian keeps servers off the PATH."""
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *folders]))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def postgres_server(*settings):
    """Yields its port. The role `postgres` is trusted, and any other needs its password."""
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if IS_ROOT else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)

        def call(name, *arguments):
            command = [program(name), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        call("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        Path(folder, "data/pg_hba.conf").write_text(rules + "host replication postgres 127.0.0.1/32 trust\n")
        options = ["listen_addresses=127.0.0.1", "unix_socket_directories=", f"port={port}", *settings]
        call("pg_ctl", "-w", "-l", f"{folder}/log", "-o", " ".join(f"-c {one}" for one in options), "start")
        try:
            yield port
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@contextlib.contextmanager
def mariadb_server():
    import pymysql

    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M", *["--user=root"] * IS_ROOT]
        install = [program("mariadb-install-db"), *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True)
        port = free_port()
        listening = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        command = [program("mariadbd"), *common, *listening, "--innodb-flush-log-at-trx-commit=0"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None and not Path(folder, "socket").exists():
                    time.sleep(0.05)
                pymysql.connect(host="127.0.0.1", port=port, user="root").close()
                yield port
            finally:
                server.kill()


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


def literal(value):
    if value is None or isinstance(value, bool | int | float):
        return "NULL" if value is None else str(value)
    return "'" + str(value).replace("'", "''") + "'"
