"""Listing the labels that may be passed on, and classing the rare ones."""

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.columns.column import Values
from tabtwin.linked.events.labels import EventLabels

PEOPLE_FOR_A_CLASS = 10
MOST_OWN_CLASSES = 320
MOST_SHARED_CLASSES = 128


def fit_labels(values: Values, columns: list[str], people: Ints, least: int, marked: Values) -> EventLabels:
    """A label with a value that a rule has `marked` gets a class of its own, however rare it is."""
    if not columns:
        return EventLabels()
    _, first, labels = np.unique(row_keys(values[name] for name in columns), return_index=True, return_inverse=True)
    codes = np.array([values[name][first] for name in columns])
    holders = _holders(labels, people)
    is_kept = holders >= min(least, holders.max())
    codes, holders = _with_lost_leads(codes, holders, is_kept)
    is_marked = np.zeros(len(holders), bool)
    for name, own in marked.items():
        is_marked |= np.isin(codes[columns.index(name)], own)
    return _classed(columns, codes, holders + 0.0, codes[1:], is_marked)


def public_labels(column: str, values: Floats, kinds: Ints, people: Ints, least: int) -> EventLabels:
    """A label for each row of a public table, and one for none. The rare rows of a kind share their people evenly."""
    codes: Floats = np.append(np.arange(len(kinds)) + 0.0, [np.nan] * bool(np.isnan(values).any()))
    kinds = np.append(kinds, kinds.max() + 1)[: len(codes)]
    holders = np.zeros(len(codes))
    counted = _holders(np.nan_to_num(values, nan=len(codes) - 1).astype(np.int64), people)
    holders[: len(counted)] = counted
    is_rare = holders < least
    shared = np.bincount(kinds, holders * is_rare)
    kinds = np.where(is_rare & (shared[kinds] < PEOPLE_FOR_A_CLASS), len(shared), kinds)
    means = np.bincount(kinds, holders * is_rare) / np.bincount(kinds, is_rare).clip(1)
    holders = np.where(is_rare, means[kinds].clip(1e-4), holders)
    return _classed([column], codes[None], holders, kinds[None] + 0.0, np.zeros(len(codes), bool))


def _classed(columns: list[str], codes: Floats, holders: Floats, kinds: Floats, is_marked: Bools) -> EventLabels:
    ranks = np.argsort(np.argsort(-holders, kind="stable"))
    is_alone = is_marked | ((holders >= PEOPLE_FOR_A_CLASS) & (ranks < MOST_OWN_CLASSES))
    classes = np.where(is_alone, ranks, len(holders) + _shared_classes(kinds, holders * ~is_alone))
    order = np.lexsort((ranks, classes))
    return EventLabels(
        columns=columns,
        codes=codes[:, order],
        classes=np.unique(classes[order], return_inverse=True)[1],
        shares=holders[order] / holders.sum(),
    )


def _holders(labels: Ints, people: Ints) -> Ints:
    count = int(labels.max()) + 1
    return np.bincount(np.unique(people.astype(np.int64) * count + labels) % count)


def _with_lost_leads(codes: Floats, holders: Ints, is_kept: Bools) -> tuple[Floats, Ints]:
    """The kept labels. A lead whose every combination is rare takes the other columns of the commonest label."""
    is_lost = ~np.isin(np.nan_to_num(codes[0], nan=-1), np.nan_to_num(codes[0, is_kept], nan=-1))
    leads, at = np.unique(codes[0, is_lost], return_inverse=True)
    added = np.repeat(codes[:, [holders.argmax()]], len(leads), axis=1)
    added[0] = leads
    counts = np.bincount(at, holders[is_lost]).astype(np.int64)
    return np.hstack([codes[:, is_kept], added]), np.append(holders[is_kept], counts)


def _shared_classes(columns: Floats, holders: Floats) -> Ints:
    """Rare labels are classed by the finest other column that enough people share, such as a product's type."""
    best = np.zeros(len(holders), np.int64)
    for column in columns:
        kinds = np.unique(column, return_inverse=True)[1]
        sizes = np.bincount(kinds, holders)
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        is_large = (sizes >= PEOPLE_FOR_A_CLASS) & (ranks < MOST_SHARED_CLASSES)
        classes = np.where(is_large, ranks + 1, 0)[kinds]
        best = classes if classes.max() > best.max() and np.bincount(kinds).mean() > 2 else best
    return best
