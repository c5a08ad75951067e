"""Exact and near copies of training rows, against those of holdout rows and those among real rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.auditing.closeness import Closeness
from tabtwin.auditing.estimates import Figure, share
from tabtwin.auditing.privacy.regularity import regular_share
from tabtwin.auditing.tables import AuditTables

NEAR = 0.25  # a near copy is at most this share of the way to the second-nearest real row


@dataclass(frozen=True, kw_only=True)
class CopiedRecords:
    """People with a record of their own, and those of them whose record the twin has."""

    members: int
    caught: int
    outsiders: int
    control: int
    p_value: float = 1.0  # a twin that has not memorised hits each group in proportion to its size

    @property
    def rate(self) -> float:
        return self.caught / max(self.members, 1)

    @property
    def control_rate(self) -> float:
        return self.control / max(self.outsiders, 1)


@dataclass(frozen=True, kw_only=True)
class Copies:
    exact_share: Figure  # of the twin's rows
    near_share: Figure
    exact: CopiedRecords
    near: CopiedRecords
    natural_rate: float  # the share of a fresh real sample's rows that would be near copies
    holdout_records: int
    holdout_copies: int  # twin rows that are near copies of a held-out person's record
    holdout_copies_by_chance: float
    holdout_rows: int
    holdout_in_train: float  # the share of its rows that the training rows have too
    train_repeats: float  # the share of training rows that equal another


def count_copies(tables: AuditTables, closeness: Closeness) -> Copies:
    train, holdout = np.split(closeness.record, [tables.train_rows])
    is_member = closeness.is_member
    equal = closeness.synthetic_equal[closeness.synthetic_equal >= 0]
    near = closeness.synthetic_nearest[_is_near(closeness.synthetic_distances)]
    searched = len(closeness.synthetic_distances)
    holdout_in_train = float(is_member[holdout].mean())
    # Real rows that equal another person's were merged before the search, and count as near copies too.
    shared = float((closeness.owner[closeness.record] < 0).mean())
    equal_by_chance = max(shared, _regular_share(tables))
    natural = _is_near(closeness.real_distances)
    near_by_chance = max(natural.mean(), _near_by_chance(closeness.synthetic_distances)) if len(natural) else 1.0
    natural_rate = equal_by_chance + (1 - equal_by_chance) * float(near_by_chance)
    return Copies(
        exact_share=share(is_member[equal].sum(), len(tables.synthetic), baseline=holdout_in_train),
        near_share=share(is_member[near].sum(), searched, baseline=natural_rate * float(is_member.mean())),
        exact=_copied(
            closeness,
            equal,
            searched=len(tables.synthetic),
            natural_rate=equal_by_chance,
            natural_rows=len(tables.real),
        ),
        near=_copied(closeness, near, searched=searched, natural_rate=natural_rate, natural_rows=max(len(natural), 1)),
        natural_rate=natural_rate,
        holdout_records=int((~is_member).sum()),
        holdout_copies=int((~is_member[near] & (closeness.owner[near] >= 0)).sum()),
        holdout_copies_by_chance=natural_rate * searched * float(1 - is_member.mean()),
        holdout_rows=len(holdout),
        holdout_in_train=holdout_in_train,
        train_repeats=float((np.bincount(train)[train] > 1).mean()),
    )


def _is_near(distances: Floats) -> Bools:
    return np.asarray(distances[:, 0] < NEAR * distances[:, -1])


def _near_by_chance(distances: Floats) -> float:
    """The share of twin rows that would be near copies by chance, judged by those that just miss being one.

    Real rows cannot show this: they set the ranks, and so lie evenly along a column, while other rows fall anywhere
    between them. Where rows fill d dimensions, halving the ratio of the two distances leaves 2**-d of them.
    """
    first, second = distances[:, 0], distances[:, -1]
    inner = float(((first >= NEAR * second) & (first < 2 * NEAR * second)).mean())
    outer = float((first >= 2 * NEAR * second).mean())
    # No rows fill less than one dimension, where the outer ring holds twice the inner one.
    return inner**2 / (outer - inner) if outer > 2 * inner else min(inner, outer)


def _regular_share(tables: AuditTables) -> float:
    values = tables.real.values
    quantities = [values[name] for name in tables.names if not tables.is_label(name)]
    labels = [values[name] for name in tables.names if tables.is_label(name)]
    return regular_share(quantities, labels, tables.real.people)


def _copied(
    closeness: Closeness, hits: Ints, *, searched: int, natural_rate: float, natural_rows: int
) -> CopiedRecords:
    """`hits` are the records that `searched` twin rows copy. Of `natural_rows` real rows, that rate copy another."""

    def people(records: Ints, *, are_members: bool) -> int:
        owners = closeness.owner[records][closeness.is_member[records] == are_members]
        return int(np.count_nonzero(np.bincount(owners[owners >= 0])))

    everyone = np.arange(len(closeness.owner))
    counts = CopiedRecords(
        members=people(everyone, are_members=True),
        caught=people(hits, are_members=True),
        outsiders=people(everyone, are_members=False),
        control=people(hits, are_members=False),
    )
    return with_p_value(counts, searched=searched, natural_rate=natural_rate, natural_rows=natural_rows)


def with_p_value(counts: CopiedRecords, *, searched: int, natural_rate: float, natural_rows: int) -> CopiedRecords:
    caught = counts.caught
    if not caught:
        return counts
    member_share = counts.members / (counts.members + counts.outsiders)
    p_value = binom.sf(caught - 1, caught + counts.control, member_share)
    if counts.control_rate < counts.rate / 3:
        # A small holdout is a weak control, so also ask how often real rows are copies of each other.
        natural = round(natural_rate * natural_rows)
        weight = searched * member_share
        p_value = min(p_value, binom.sf(caught - 1, caught + natural, weight / (weight + natural_rows)))
    return replace(counts, p_value=float(p_value))
