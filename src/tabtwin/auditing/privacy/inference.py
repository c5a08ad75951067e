"""Attribute inference with a control group, and ADS-GAN's identifiability."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats, Rng, same
from tabtwin.auditing.embedding import RowEmbedding
from tabtwin.auditing.estimates import Figure, NotComputed, share
from tabtwin.auditing.features import ColumnBins
from tabtwin.auditing.neighbours import nearest
from tabtwin.auditing.privacy.membership import FEWEST_PEOPLE
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables, Capped

MOST_ATTACKED = 2_000
MOST_POINTS = 20_000
SECRETS = 6
CLOSE_RANKS = 0.05  # a number counts as guessed within this much of its rank
LEAST_ENTROPY = 0.1  # a nearly constant column would otherwise outweigh all others


@dataclass(frozen=True, kw_only=True)
class Secret:
    """The shares of people for whom a hidden column is guessed."""

    column: str
    members: float
    others: float
    error: float  # of the difference


def infer_attributes(tables: AuditTables, embedding: RowEmbedding, target: str | None, rng: Rng) -> list[Secret]:
    """Guess one column from the others by the nearest synthetic row. Only what works better on members is a leak."""
    members = tables.sampled(tables.train.one_each(), MOST_ATTACKED, Capped.ATTRIBUTES, rng)
    others = tables.sampled(tables.outsiders.one_each(), MOST_ATTACKED, Capped.ATTRIBUTES, rng)
    if len(tables.names) < 2 or min(len(members), len(others)) < FEWEST_PEOPLE:
        return []
    twin = tables.synthetic.at_most(MOST_POINTS, rng)
    twin_points = embedding.points(twin)

    def attack(name: str) -> Secret:
        known = embedding.without(name, twin_points, twin)
        span = embedding.spans[name]
        hits = []
        for rows in (members, others):
            points = embedding.points(rows)
            found = nearest(embedding.without(name, points, rows), known)[1][:, 0]
            if tables.is_label(name):
                hits.append(same(rows.values[name], twin.values[name][found]))
            else:
                misses = np.abs(points.coordinates[:, span] - twin_points.coordinates[found, span])
                hits.append(np.asarray((misses <= CLOSE_RANKS).all(axis=1)))
        variance = sum((own.var() + 1 / len(own)) / len(own) for own in hits)
        return Secret(column=name, members=hits[0].mean(), others=hits[1].mean(), error=float(np.sqrt(variance)))

    def priority(name: str) -> tuple[bool, float]:
        """The target, then the columns that are hardest to guess blindly."""
        shares = np.bincount(ColumnBins(tables, name, 10).codes(tables.train)) / len(tables.train)
        return name == target, float(1 - np.square(shares).sum())

    return [attack(name) for name in sorted(tables.names, key=priority, reverse=True)[:SECRETS]]


def measure_identifiability(tables: AuditTables, embedding: RowEmbedding, rng: Rng) -> Figure:
    """The share of real rows whose nearest synthetic row is nearer than their nearest other real row."""
    train = tables.train.one_each()
    if min(len(train), tables.outsiders.people_count, len(tables.synthetic)) < FEWEST_PEOPLE:
        return NotComputed(f"it needs {FEWEST_PEOPLE} people in each table")
    weights = {name: 1 / max(_entropy(tables.train.values[name]), LEAST_ENTROPY) for name in tables.names}

    def identified(other: AuditRows) -> tuple[int, int]:
        count = min(len(train), len(other), MOST_POINTS)
        real = embedding.points(train.at_most(count, rng), weights)
        theirs = embedding.points(other.at_most(count, rng), weights)
        asked = real.take(rng.permutation(count)[:MOST_ATTACKED])
        return int((nearest(asked, theirs)[0][:, 0] < nearest(asked, real, 2)[0][:, -1]).sum()), len(asked)

    by_outsiders, asked = identified(tables.outsiders.one_each())
    return share(*identified(tables.synthetic), baseline=by_outsiders / asked)


def _entropy(values: Floats) -> float:
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(-shares @ np.log(shares))
