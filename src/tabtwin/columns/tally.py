"""Counting a column's values by rows and by people."""

from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.columns.observed import Observed

CLUSTER_BINS = 30  # about the finest detail that a marginal of a few hundred people has


@dataclass(frozen=True)
class Tally:
    """Sorted distinct values, with their rows and the people behind those rows."""

    values: Floats
    rows: Floats  # the sum of their weights
    people: Floats
    evidence: Floats  # how many independent rows the rows are worth
    lowest: Floats  # each person's lowest value, sorted
    highest: Floats

    @classmethod
    def of(cls, observed: Observed[Floats]) -> "Tally":
        values = observed.values
        people = observed.people
        distinct, at, counts = np.unique(values, return_inverse=True, return_counts=True)
        rows = np.bincount(at, observed.weights).astype(float)
        if people is None or not len(values):
            each = np.repeat(distinct, counts)
            return cls(
                values=distinct, rows=rows, people=counts + 0.0, evidence=counts + 0.0, lowest=each, highest=each
            )
        owners, held = np.divmod(np.unique(people.astype(np.int64) * len(distinct) + at), len(distinct))
        holders = np.bincount(held).astype(float)
        lowest = distinct[held[np.diff(owners, prepend=-1) > 0]]
        highest = distinct[held[np.diff(owners, append=np.inf) > 0]]
        evidence = np.minimum(np.bincount(at, _row_evidence(values, people)), holders)
        return cls(
            values=distinct,
            rows=rows,
            people=holders,
            evidence=evidence,
            lowest=np.sort(lowest),
            highest=np.sort(highest),
        )

    def only(self, kept: Bools) -> "Tally":
        return Tally(
            values=self.values[kept],
            rows=self.rows[kept],
            people=self.people[kept],
            evidence=self.evidence[kept],
            lowest=self.lowest,
            highest=self.highest,
        )

    def merged_into(self, kept: Bools) -> "Tally":
        """The kept values, each with the rows of the others that are nearest to it."""
        values = self.values[kept]
        nearest = np.searchsorted(values[:-1] / 2 + values[1:] / 2, self.values)
        nearest[kept] = np.arange(len(values))  # between neighbouring floats, the middle is one of them
        rows = np.bincount(nearest, self.rows, len(values))
        evidence = np.bincount(nearest, self.evidence, len(values))
        return replace(self.only(kept), rows=rows.astype(float), evidence=evidence.astype(float))


def _bins(values: Floats) -> Ints:
    _, at, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[at] / len(values)
    return np.asarray(ranks * CLUSTER_BINS, np.int64)


def _clustering(bins: Ints, people: Ints) -> float:
    """How much more often than chance two rows of one person fall in the same bin, from 0 to 1."""
    sizes = np.bincount(people).astype(float)
    together = np.unique(people.astype(np.int64) * CLUSTER_BINS + bins, return_counts=True)[1]
    observed = together @ (together - 1) / max(float(sizes @ (sizes - 1)), 1)
    chance = np.square(np.bincount(bins) / len(bins)).sum()
    return float(np.clip((observed - chance) / max(1 - chance, 1e-9), 0, 1))


def _row_evidence(values: Floats, people: Ints) -> Floats:
    """One over Kish's design effect. Where a person's rows lie close together, they are worth little more than one."""
    return np.asarray(1 / (1 + (np.bincount(people)[people] - 1) * _clustering(_bins(values), people)))


def without_jitter(values: Floats, people: Ints) -> Floats:
    """Where people's values barely move, as a home's measured position does, give each person's rows their median.

    A tight run of different values would look like a real peak, and get a narrow cell about one person.
    """
    bins = _bins(values)
    if len(np.unique(values)) <= 2 * CLUSTER_BINS or _clustering(bins, people) < 0.7:
        return values
    order = np.lexsort((values, people))
    first, end = (np.searchsorted(people[order], people, side) for side in ("left", "right"))
    is_tight = bins[order][end - 1] - bins[order][first] <= 1
    return np.where(is_tight, values[order][(first + end) // 2], values)
