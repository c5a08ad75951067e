"""Fit one generator on one linked set and write its twin, in that generator's own environment.

    python linked_worker.py GENERATOR SET TWIN_FOLDER SEED TABLE.COLUMN

Prints one JSON line. Imports are not timed.
"""

import json
import sys
import tempfile
import tomllib
from pathlib import Path

import pandas as pd
from worker import cpu_seconds

SCHEMAS = Path(__file__).parent / "schemas"
DATE = r"\d{4}-\d\d-\d\d( [\d:]+)?"


def real_and_twin(folder, twin):
    """Two folders, or two files where the set has one table."""
    files = list((folder / "train").glob("*.csv"))
    return (folder / "train", twin) if len(files) > 1 else (files[0], twin / files[0].name)


def tabtwin_generator():
    from tabtwin import fit

    def make(folder, twin, seed):
        real, out = real_and_twin(folder, twin)
        fit(real, schema=folder / "schema.toml", seed=seed).write(out, seed=seed)

    return make


def private_generator(epsilon, target):
    from tabtwin import fit

    def make(folder, twin, seed):
        real, out = real_and_twin(folder, twin)
        named = target if real.is_dir() else target.partition(".")[2]
        model = fit(real, schema=SCHEMAS / f"{folder.name}.toml", epsilon=epsilon, target=named, seed=seed)
        model.write(out, seed=seed)

    return make


def random_links(epsilon, target):
    from random_links import histories_at_random, linked_at_random

    def make(folder, twin, seed):
        schema = tomllib.loads((SCHEMAS / f"{folder.name}.toml").read_text())
        terms = {"epsilon": epsilon, "target": target.partition(".")[2], "seed": seed}
        real = {file.stem: pd.read_csv(file) for file in (folder / "train").glob("*.csv")}
        if "tables" in schema:
            tables = linked_at_random(real, schema, **terms)
        else:
            tables = {name: histories_at_random(rows, schema, **terms) for name, rows in real.items()}
        for name, rows in tables.items():
            rows.to_csv(twin / f"{name}.csv", index=False)

    return make


def argn():
    from mostlyai import engine

    def drawn(rows, *, parents=None, drawn_parents=None, **keys):
        workspace = tempfile.mkdtemp()
        engine.split(rows, ctx_data=parents, workspace_dir=workspace, **keys)
        for step in (engine.analyze, engine.encode, engine.train):
            step(workspace_dir=workspace)
        engine.generate(ctx_data=drawn_parents, workspace_dir=workspace)
        return pd.read_parquet(Path(workspace) / "SyntheticData")

    def make_related(folder, twin, schema):
        """The people, and each table of their children. A link to a public table is a label."""
        real = {name: pd.read_csv(folder / "train" / f"{name}.csv") for name in schema["tables"]}
        people = real[schema["person"]]
        (key,) = schema["tables"][schema["person"]]["key"]
        new_people = drawn(people, tgt_primary_key=key)
        for name, own in schema["tables"].items():
            rows = new_people if name == schema["person"] else real[name]
            if name != schema["person"] and not own.get("public"):
                rows = rows.sort_values([key, own.get("order", key)], kind="stable")
                labels = [column for link in own["links"] for column in link["columns"] if column != key]
                keys = {"tgt_context_key": key, "ctx_primary_key": key}
                rows = drawn(rows.astype(dict.fromkeys(labels, str)), parents=people, drawn_parents=new_people, **keys)
                rows[labels] = rows[labels].apply(pd.to_numeric, errors="coerce")
            rows[real[name].columns].to_csv(twin / f"{name}.csv", index=False)

    def make(folder, twin, seed):
        engine.set_random_state(seed)
        schema = tomllib.loads((folder / "schema.toml").read_text())
        if "tables" in schema:
            make_related(folder, twin, schema)
            return
        (file,) = (folder / "train").glob("*.csv")
        person = schema["person"]
        rows = pd.read_csv(file).sort_values([person, schema["order"]], kind="stable")
        if dates := [name for name in rows if rows[name].astype(str).str.fullmatch(DATE).all()]:
            rows[dates] = rows[dates].apply(pd.to_datetime)
        traits = [name for name in rows if name != person and rows.groupby(person)[name].nunique(False).max() == 1]
        people = rows.drop_duplicates(person)[[person, *traits]]
        new_people = drawn(people, tgt_primary_key=person) if traits else people
        keys = {"tgt_context_key": person, "ctx_primary_key": person}
        new_rows = drawn(rows.drop(columns=traits), parents=people, drawn_parents=new_people, **keys)
        new_rows.merge(new_people, on=person)[rows.columns].to_csv(twin / file.name, index=False)

    return make


def main(generator, folder, twin, seed, target):
    name, _, epsilon = generator.partition(":")
    if epsilon:
        make = {"private": private_generator, "random-links": random_links}[name](float(epsilon), target)
    else:
        make = {"tabtwin": tabtwin_generator, "argn": argn}[name]()
    start = cpu_seconds()
    make(Path(folder), Path(twin), int(seed))
    print("\n" + json.dumps({"cpu": cpu_seconds() - start}))


if __name__ == "__main__":
    main(*sys.argv[1:])
