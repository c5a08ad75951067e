"""How CPU time and peak memory grow with the number of tables and with the depth of links.

python benchmarks/growth.py [--shapes tables depth] [--modes open private] [--tables 20 200] [--depth 3 30]
    [--epsilon 1] [--audit]

Each job is one `tabtwin synth` on invented tables, in a process of its own that keeps to one core. Linux only.
"""

import argparse
import itertools
import os
import string
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

PEOPLE = 200
ROWS = 400  # of every other table
PEOPLE_SCHEMA = """person = "people"
[tables.people]
key = ["people_id"]
columns.people_id = { kind = "identifier" }
columns.age = { kind = "integer", bounds = [18, 90] }
columns.plan = { values = ["basic", "plus"] }
"""
CHILD_SCHEMA = """[tables.{name}]
key = ["{name}_id"]
links = [{{ columns = ["{parent}_id"], to = "{parent}" }}]
columns.{name}_id = {{ kind = "identifier" }}
columns.price = {{ bounds = [0, 100], decimals = 2 }}
columns.colour = {{ values = ["red", "green", "blue"] }}
"""


def write_tables(folder, count, *, is_chain):
    """The people and their children. In a chain each table points at the one before, and else at the people."""
    rng = np.random.default_rng(0)
    people = {
        "people_id": np.arange(PEOPLE),
        "age": rng.integers(18, 90, PEOPLE),
        "plan": rng.choice(["basic", "plus"], PEOPLE),
    }
    tables = {"people": pl.DataFrame(people)}
    schema = PEOPLE_SCHEMA
    parent = "people"
    owners = None  # in a chain, the person of each row
    for letters in itertools.islice(itertools.product(string.ascii_lowercase, repeat=2), count - 1):
        name = f"part{''.join(letters)}x"
        if owners is None:
            parents = np.sort(rng.integers(PEOPLE, size=ROWS))
        else:  # any row of the same person, so that the cap leaves rows at every depth
            parents = np.sort(rng.integers(np.searchsorted(owners, owners), np.searchsorted(owners, owners, "right")))
        rows = {
            f"{name}_id": np.arange(ROWS),
            f"{parent}_id": parents,
            "price": (100 * rng.beta(2, 5, ROWS)).round(2),
            "colour": rng.choice(["red", "green", "blue"], ROWS),
        }
        tables[name] = pl.DataFrame(rows)
        schema += CHILD_SCHEMA.format(name=name, parent=parent)
        if is_chain:
            parent = name
            owners = parents if owners is None else owners
    (folder / "real").mkdir()
    (folder / "schema.toml").write_text(schema)
    for name, frame in tables.items():
        frame.write_csv(folder / "real" / f"{name}.csv")


def measured(folder, *arguments):
    """A command's CPU seconds and its peak megabytes."""
    with (folder / "log").open("w") as log:
        job = subprocess.Popen([sys.executable, "-m", "tabtwin", *arguments], cwd=folder, stdout=log, stderr=log)
    _, status, usage = os.wait4(job.pid, 0)
    job.returncode = os.waitstatus_to_exitcode(status)
    if job.returncode:
        sys.exit((folder / "log").read_text())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def synthesized(count, shape, arguments):
    with tempfile.TemporaryDirectory() as scratch:
        write_tables(Path(scratch), count, is_chain=shape == "depth")
        return measured(Path(scratch), "synth", "real", "-o", "twin", "--effort", "fast", *arguments)


def compare(options, mode, core):
    # The thread's jobs inherit its one core, and so start no other process: a job's own peak is the whole.
    os.sched_setaffinity(0, {core})
    budget = ["--schema", "schema.toml", "--epsilon", options.epsilon, "--max-rows", "6"]
    arguments = [*(budget if mode == "private" else ["--seed", "0"]), "--force" if options.audit else "--no-audit"]
    for shape in options.shapes:
        sizes = getattr(options, shape)
        (seconds, memory), (more_seconds, more_memory) = (synthesized(count, shape, arguments) for count in sizes)
        print(
            f"{shape} {sizes[0]} and {sizes[1]}, {mode}: "
            f"CPU {seconds:.0f} s and {more_seconds:.0f} s, {more_seconds / seconds:.1f} times; "
            f"memory {memory:.0f} MB and {more_memory:.0f} MB, {more_memory / memory:.1f} times",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=["tables", "depth"], default=["depth", "tables"])
    parser.add_argument("--modes", nargs="+", choices=["open", "private"], default=["open", "private"])
    parser.add_argument("--tables", nargs=2, type=int, default=[20, 200])
    parser.add_argument("--depth", nargs=2, type=int, default=[3, 30])
    parser.add_argument("--epsilon", default="1")
    parser.add_argument("--audit", action="store_true")
    options = parser.parse_args()
    cores = itertools.cycle(os.sched_getaffinity(0))
    with ThreadPoolExecutor() as threads:
        list(threads.map(compare, itertools.repeat(options), options.modes, cores))


if __name__ == "__main__":
    main()
