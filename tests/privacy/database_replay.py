"""Replaying a private fit on two database files, from the catalog to the model's whole document and the twin."""

import contextlib
import sqlite3
import warnings
from pathlib import Path

from replay import check_replay
from support import need_module, unpacked

import tabtwin


def connected(path):
    if path.suffix == ".sqlite":
        return contextlib.closing(sqlite3.connect(path, isolation_level=None))
    need_module("duckdb")
    import duckdb

    return duckdb.connect(path)


def database(script, suffix=".sqlite"):
    path = Path(f"real{suffix}")
    path.unlink(missing_ok=True)
    with connected(path) as connection:
        if suffix == ".sqlite":
            connection.executescript(f"BEGIN; {script}; COMMIT")
        else:
            connection.execute(script)
    return path


def dumped(path):
    """Every definition and row. The file's bytes may differ from one run to the next."""
    with connected(path) as connection:
        entries = connection.execute("SELECT type, name, sql FROM sqlite_master ORDER BY name").fetchall()
        tables = [name for kind, name, _ in entries if kind == "table"]
        return entries, [connection.execute(f'SELECT * FROM "{name}"').fetchall() for name in tables]


def released_from(source, noise, **options):
    """Every member of the saved model, a twin in a database of the same system, and every message."""
    twin = source.with_stem("twin")
    twin.unlink(missing_ok=True)
    with warnings.catch_warnings(record=True, action="always") as notes:
        model = tabtwin.fit(source, **{"epsilon": 3, "seed": 0, "noise": noise, **options})
        model.write(twin, seed=0)
    return unpacked(model), dumped(twin), [str(note.message) for note in notes]


def check_databases(script, neighbour, suffix=".sqlite", **options):
    """Each script makes a whole database. The `options` go to `tabtwin.fit`, and the result is `check_replay`'s."""
    return check_replay(lambda sql, noise: released_from(database(sql, suffix), noise, **options), script, neighbour)
