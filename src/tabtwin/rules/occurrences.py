"""Rules on how often a label comes in a history, and after which other."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from tabtwin.arrays import Bools, Floats
from tabtwin.schema.sequences import Sequences

Form = Literal["once", "at_most_once", "only_after"]
FORMS = get_args(Form)


@dataclass(frozen=True, kw_only=True)
class Occurrence:
    form: Form
    text: str
    column: str
    label: float
    earlier: float | None = None  # the label that must have come, for `only_after`

    @property
    def inputs(self) -> list[str]:
        return []

    @property
    def labels(self) -> list[float]:
        return [self.label] if self.earlier is None else [self.label, self.earlier]

    def broken_in(self, values: Floats, sequences: Sequences) -> Bools:
        """A history that lacks a label breaks the rule in its last row."""
        has_it = values == self.label
        if self.earlier is not None:
            return np.asarray(has_it & (_so_far(values == self.earlier, sequences) == 0))
        counts = _so_far(has_it, sequences)
        return np.asarray((has_it & (counts > 1)) | (sequences.is_last & (counts == 0) & (self.form == "once")))


def _so_far(is_counted: Bools, sequences: Sequences) -> Floats:
    """Up to and with each row."""
    running = np.cumsum(is_counted) + 0.0
    return np.asarray(running - (running - is_counted)[sequences.starts][sequences.owners])
