"""Finding the labels that come once, at most once, or only after another."""

from collections.abc import Iterator

import numpy as np

from tabtwin.arrays import Floats, Ints, positions
from tabtwin.columns.column import Column
from tabtwin.columns.suppression import is_placeholder
from tabtwin.rules.discovery import EVIDENCE
from tabtwin.rules.discovery.across import FEWEST_PEOPLE, MOST_LABELS, Histories
from tabtwin.rules.language import show_state, show_value
from tabtwin.rules.occurrences import Form, Occurrence
from tabtwin.schema.sequences import Sequences


def find_occurrences(real: Histories, name: str) -> Iterator[Occurrence]:
    column, values, sequences = real.columns[name], real.values[name], real.sequences
    labels, rows = np.unique(values[~np.isnan(values) & ~is_placeholder(column, values)], return_counts=True)
    labels = np.sort(labels[np.argsort(-rows, kind="stable")[:MOST_LABELS]])
    codes = positions(values, labels)
    at = np.flatnonzero(codes >= 0)
    counts = np.zeros((len(sequences.lengths), len(labels)), np.int64)
    np.add.at(counts, (sequences.owners[at], codes[at]), 1)
    firsts = np.full(counts.shape, np.inf)
    np.minimum.at(firsts, (sequences.owners[at], codes[at]), sequences.positions[at])
    shown = np.flatnonzero(np.count_nonzero(counts, axis=0) >= FEWEST_PEOPLE)
    for code in shown:
        if form := _how_often(counts[:, code], sequences.lengths):
            text = f"{form}({show_state(column, labels[code])})"
            yield Occurrence(form=form, text=text, column=name, label=labels[code])
    yield from _orders(column, labels[shown], firsts[:, shown], sequences)


def _how_often(counts: Ints, lengths: Ints) -> Form | None:
    """The evidence is how unlikely it is that rows with labels at random would never repeat this one, or lack it."""
    miss = np.log1p(-min(counts.sum() / lengths.sum(), 0.99))
    if counts.max() > 1 or -miss * (lengths - 1) @ counts < 2 * EVIDENCE:
        return None
    return "once" if counts.all() and -np.log1p(-np.exp(miss * lengths)).sum() > EVIDENCE else "at_most_once"


def _orders(column: Column, labels: Floats, firsts: Floats, sequences: Sequences) -> Iterator[Occurrence]:
    """`firsts` has the position at which each person first has each label. An order that others imply is left out."""
    follows = np.zeros((len(labels), len(labels)), bool)
    for later in range(len(labels)):
        own = firsts[np.isfinite(firsts[:, later])]
        at = own[:, later].astype(np.int64)
        for earlier in np.flatnonzero((own < at[:, None]).all(axis=0)):
            follows[later, earlier] = -np.log(_had_by(firsts[:, earlier], sequences)[at]).sum() > EVIDENCE
    for later, earlier in np.argwhere(follows & ~(follows @ follows)):
        text = f"only_after({show_state(column, labels[later])}, {show_value(column, labels[earlier])})"
        yield Occurrence(form="only_after", text=text, column=column.name, label=labels[later], earlier=labels[earlier])


def _had_by(firsts: Floats, sequences: Sequences) -> Floats:
    """For each position, the share of its rows that come after the label."""
    has_had = sequences.positions > firsts[sequences.owners]
    return np.asarray(np.bincount(sequences.positions, has_had) / np.bincount(sequences.positions))
