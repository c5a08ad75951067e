"""The labels of events. A label may span columns that belong together, as a payment's type and its purpose do."""

import functools
from dataclasses import dataclass, field

import numpy as np

from tabtwin.agreement import Keys, row_keys
from tabtwin.arrays import Bools, Floats, Ints, Rng, positions
from tabtwin.columns.column import Values


@dataclass(frozen=True, kw_only=True)
class EventLabels:
    """A network knows only a label's class. Rare labels share one, and so any number of labels costs the same."""

    columns: list[str] = field(default_factory=list)  # the first leads; with none, all rows have one label
    codes: Floats = field(default_factory=lambda: np.zeros((0, 1)))  # shaped (columns, labels)
    classes: Ints = field(default_factory=lambda: np.zeros(1, np.int64))  # of each label, rising
    shares: Floats = field(default_factory=lambda: np.ones(1))  # of each label, by the people who have it

    @property
    def class_count(self) -> int:
        return int(self.classes[-1]) + 1

    @functools.cached_property
    def class_shares(self) -> Floats:
        return np.bincount(self.classes, self.shares).astype(float)

    @functools.cached_property
    def log_shares_of_class(self) -> Floats:
        return np.log(self.shares / self.class_shares[self.classes]).astype(np.float32)

    @functools.cached_property
    def is_alone(self) -> Bools:
        """Whether each label is the only one of its class."""
        return np.asarray(np.bincount(self.classes)[self.classes] == 1)

    @functools.cached_property
    def _keys(self) -> tuple[Keys, Ints]:
        keys = row_keys(self.codes)
        return np.sort(keys), np.argsort(keys)

    @functools.cached_property
    def _commonest_of_leads(self) -> tuple[Floats, Ints]:
        order = np.argsort(-self.shares, kind="stable")
        leads, first = np.unique(self.codes[0, order], return_index=True)
        return leads, np.append(order[first], order[-1])

    def encode(self, values: Values, rows: int) -> Ints:
        """Columns that are no label together count as the commonest one with their lead, or else as the rarest."""
        if not self.columns:
            return np.zeros(rows, np.int64)
        keys, order = self._keys
        wanted = row_keys(values[name] for name in self.columns)
        at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        labels = order[at]
        if len(unknown := np.flatnonzero(keys[at] != wanted)):
            leads, commonest = self._commonest_of_leads
            labels[unknown] = commonest[positions(values[self.columns[0]][unknown], leads)]
        return labels

    def decode(self, labels: Ints) -> Values:
        return {name: codes[labels] for name, codes in zip(self.columns, self.codes, strict=True)}

    def draw_within(self, classes: Ints, rng: Rng) -> Ints:
        before = np.cumsum(self.class_shares) - self.class_shares
        ranks = before[classes] + self.class_shares[classes] * rng.uniform(1e-6, 1 - 1e-6, len(classes))
        return np.minimum(np.searchsorted(self._ends, ranks), len(self.shares) - 1)

    @functools.cached_property
    def _ends(self) -> Floats:
        return np.cumsum(self.shares)
