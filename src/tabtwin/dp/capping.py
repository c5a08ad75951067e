"""Each person's first rows in each table. Whether a row is kept for a person depends on that person's rows alone.

A row with an empty or broken link is nobody's, and is left out. Where one person's rows repeat a key, the first gets
the children. Neither causes a message. That no key leads to several people is checked in `shared_keys.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.dataset.declared_families import FamilyPlan
from tabtwin.dataset.key_texts import first_rows, key_texts
from tabtwin.schema.sequences import Sequences

Frames = Mapping[str, pl.DataFrame]


@dataclass(frozen=True)
class Kept:
    """Rows of one table, person by person, and within those owner by owner."""

    rows: Ints  # in the table's frame
    owners: Ints  # among the kept rows of the owners' table
    people: Ints


def lots_of(keys: pl.Series) -> Floats:
    """A number in [0, 1) for each person, which is as good as random, and owes nothing to anyone else."""
    return np.asarray((keys.hash().to_numpy() >> np.uint64(11)) / 2.0**53)


def people_keys(plan: FamilyPlan, frames: Frames) -> pl.Series:
    """Of each row of the people's table."""
    return key_texts(frames[plan.root], plan.branches[plan.root].key)


def kept_rows(plan: FamilyPlan, frames: Frames, is_chosen: Bools | None = None) -> dict[str, Kept]:
    """Each of the `frames` is in its order. `is_chosen` says which of the people to take, if not all."""
    rows = first_rows(people_keys(plan, frames), 1)
    rows = rows if is_chosen is None else rows[is_chosen]
    kept = {plan.root: Kept(rows, np.arange(len(rows)), np.arange(len(rows)))}
    for name, branch in plan.branches.items():
        if (link := branch.owner) is None:
            continue
        keys = key_texts(frames[name], link.columns)
        rows = first_rows(keys, 1 if branch.is_single else branch.max_rows)
        above = kept[link.to]
        owners = key_texts(frames[link.to], link.at).gather(above.rows).to_frame().with_row_index("owner")
        owners = owners.unique("key", keep="first")
        pairs = pl.DataFrame({"key": keys.gather(rows), "row": rows}).join(owners, on="key").sort("owner", "row")
        owner_rows = pairs["owner"].to_numpy().astype(np.int64)
        is_within = Sequences.of(above.people[owner_rows]).positions < branch.max_rows
        kept[name] = Kept(
            pairs["row"].to_numpy()[is_within], owner_rows[is_within], above.people[owner_rows[is_within]]
        )
    return kept


def one_each(people: Ints, lots: Floats, is_preferred: Bools | None = None) -> Ints:
    """One of each person's rows, by their lot; of the preferred ones if they have any."""
    rows = np.arange(len(people))
    if is_preferred is not None:
        rows = rows[is_preferred | (np.bincount(people, is_preferred)[people] == 0)]
    sequences = Sequences.of(people[rows])
    chosen = sequences.starts + (lots[people[rows[sequences.starts]]] * sequences.lengths).astype(np.int64)
    return np.asarray(rows[chosen])
