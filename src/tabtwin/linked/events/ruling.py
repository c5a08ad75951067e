"""Keeping the rules on how often a label comes, and when, by allowing only the labels that can keep them."""

from collections.abc import Sequence

import numpy as np

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.linked.events.labels import EventLabels
from tabtwin.rules.occurrences import Occurrence


class Ruling:
    """A mark is a label of one column that a rule names. Each class has a mark in all its labels, or in none."""

    def __init__(self, rules: Sequence[Occurrence], labels: EventLabels, final: Ints, owners: int) -> None:
        """The `final` classes may come only in a last row."""
        named = [(rule.column, label) for rule in rules for label in rule.labels]
        marks = list(dict.fromkeys(named))
        codes = labels.decode(np.unique(labels.classes, return_index=True)[1])
        members = np.array([codes[name] == label for name, label in marks], bool)
        self._members = members.reshape(len(marks), labels.class_count).astype(np.float32)
        self._is_single = np.zeros(len(marks), bool)
        self._is_owed = np.zeros(len(marks), bool)
        needs = np.zeros((len(marks), len(marks)), bool)
        for rule in rules:
            mark = marks.index((rule.column, rule.label))
            if rule.earlier is not None:
                needs[marks.index((rule.column, rule.earlier)), mark] = True
            else:
                self._is_single[mark] = True
                self._is_owed[mark] |= rule.form == "once"
        for _ in marks:  # what an owed label needs is owed too
            self._is_owed |= needs @ self._is_owed
        self._needs = needs @ self._members
        self._final = np.isin(np.arange(labels.class_count), final)
        self._had = np.zeros((owners, len(marks)), bool)

    def add(self, owners: Ints, classes: Ints) -> None:
        self._had[owners] |= self._members.T[classes] > 0

    def allowed(self, owners: Ints, rows_left: Floats) -> Bools:
        """Shaped (rows, classes). A history that is too short for what it owes is allowed nothing."""
        had = self._had[owners]
        owed = (self._is_owed & ~had).astype(np.float32)
        is_barred = (had & self._is_single) @ self._members + ~had @ self._needs > 0
        is_barred |= self._final & (rows_left > 1)[:, None]
        leaves_owed = owed.sum(axis=1, keepdims=True) - owed @ self._members
        return np.asarray(~is_barred & (leaves_owed < rows_left[:, None]))
