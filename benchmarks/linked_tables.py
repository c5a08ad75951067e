"""Read histories or related tables, and flatten them into single tables that measures.py can judge."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from measures import comparable

NO_PARENT = -1
SHARED_LABELS = 6  # a summary has the shares of this many of a column's labels, the first in alphabetical order


@dataclass(frozen=True)
class Link:
    child: str
    parent: str
    is_public: bool
    rows: pd.Series  # for each row of the child, the number of its parent's row, or NO_PARENT
    orphans: int


def find_link(frames, tables, child, link):
    key, parent = tables[link["to"]]["key"], frames[link["to"]]
    wanted = frames[child][link["columns"]].set_axis(key, axis="columns")
    offered = parent[key].assign(_row=parent.index).drop_duplicates(key)
    rows = wanted.merge(offered, how="left", on=key)["_row"]
    orphans = int(rows[wanted.dropna().index].isna().sum())  # an empty link is no fault
    return Link(child, link["to"], tables[link["to"]].get("public", False), rows.fillna(NO_PARENT).astype(int), orphans)


class LinkedTables:
    """One half of a set, or a twin. `values` has each table without its keys, which a twin invents."""

    def __init__(self, schema, frames, values):
        self.person, self.tables, self.values = schema["person"], schema["tables"], values
        self.links = [
            find_link(frames, self.tables, name, link)
            for name, table in self.tables.items()
            for link in table.get("links", [])
        ]
        self.private_links = [link for link in self.links if not link.is_public]
        keys = {name: table["key"] for name, table in self.tables.items() if "key" in table}
        self.repeated_keys = sum(int(frames[name].duplicated(key).sum()) for name, key in keys.items())

    def child_counts(self, link):
        return link.rows.value_counts().reindex(self.values[link.parent].index, fill_value=0)

    def described(self, name):
        """A table's values, beside those of the public rows that it points at."""
        rows = self.values[name]
        for link in self.links:
            if link.child == name and link.is_public:
                public = self.described(link.parent)
                rows = rows.join(of_parents(public.assign(_row=public.index.astype(float)), link))
        return rows

    def with_descendants(self, name):
        """A table's rows, each with a summary of all rows below it."""
        rows = self.described(name)
        for link in self.private_links:
            if link.parent == name != link.child:
                below = summaries(self._ordered(link.child, self.with_descendants(link.child)), link.rows)
                rows = rows.join(below.add_prefix(f"{link.child}: "))
                rows = rows.join(self.child_counts(link).astype(float).rename(f"{link.child}: rows"))
        return rows

    def with_past(self, name):
        """A child table's rows, their parents' values and the sibling before each, all indexed by the parent."""
        link = next(link for link in self.private_links if link.child == name)
        rows = self.described(name)
        previous = self._ordered(name, rows).groupby(link.rows).shift().loc[rows.index]
        parents = of_parents(self.described(link.parent), link)
        return [frame.set_axis(link.rows.to_numpy()) for frame in (rows, parents, previous)]

    def _ordered(self, name, rows):
        return rows.sort_values(self.tables[name].get("order", []), kind="stable")


def of_parents(parents, link):
    """The parent's row for each row of the child."""
    return parents.reindex(link.rows).set_axis(link.rows.index).add_prefix(f"{link.parent}: ")


def summaries(rows, parents):
    """For each parent, where its rows start and end, how they spread, and how they change from one to the next."""
    if rows.columns.empty:
        return pd.DataFrame()
    numbers, labels = rows.select_dtypes("number"), rows.select_dtypes("category")
    coded = numbers.assign(**{name: values.cat.codes for name, values in labels.items()}).astype(float)
    changes = coded.groupby(parents).diff().abs()
    shares = [
        pd.get_dummies(values.cat.set_categories(values.cat.categories[:SHARED_LABELS]), prefix=name)
        for name, values in labels.items()
    ]
    averaged = [
        (1 - np.sign(changes)).add_suffix(" unchanged"),
        changes[numbers.columns].add_suffix(" change"),
        numbers.isna().add_suffix(" missing"),
        *shares,
    ]
    parts = [pd.concat(averaged, axis="columns").groupby(parents).mean()]
    for frame, statistics in [(coded, ["first", "last", "nunique"]), (numbers, ["mean", "std", "min", "max"])]:
        parts += [frame.groupby(parents).agg(statistic).add_suffix(f" {statistic}") for statistic in statistics]
    return pd.concat(parts, axis="columns").astype(float)


def read_sides(schema, folders):
    """The `LinkedTables` in each folder, with the columns typed as in the first."""
    names = list(schema.get("tables", [])) or [file.stem for file in folders[0].glob("*.csv")]
    sides = [{name: pd.read_csv(folder / f"{name}.csv", low_memory=False) for name in names} for folder in folders]
    if "tables" not in schema:  # a history is the child of a table of people that has only their key
        (name,), key, people = names, [schema["person"]], "(people)"
        for frames in sides:
            frames[people] = frames[name][key].drop_duplicates(ignore_index=True)
        history = schema | {"links": [{"columns": key, "to": people}]}
        schema = {"person": people, "tables": {people: {"key": key}, name: history}}
    values = [{} for _ in sides]
    for name, table in schema["tables"].items():
        keys = set(table.get("key", [])).union(*(link["columns"] for link in table.get("links", [])))
        keys.discard(table.get("order"))  # a time is a value, even where it is part of the key
        typed = comparable([frames[name].drop(columns=list(keys)) for frames in sides])
        for own, frame in zip(values, typed, strict=True):
            own[name] = frame
    return [LinkedTables(schema, frames, own) for frames, own in zip(sides, values, strict=True)]
