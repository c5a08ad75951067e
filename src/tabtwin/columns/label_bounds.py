"""A number's public bounds for each label of another column, as a lab value has for each test."""

from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.codecs import LabelCodec


@dataclass(frozen=True, kw_only=True)
class LabelBounds:
    source: str
    of_labels: dict[str, tuple[float, float]]
    others: tuple[float, float]  # the column's own bounds, which take in all of those

    def ends(self, codec: LabelCodec, codes: Floats) -> tuple[Floats, Floats]:
        """For each row."""
        folded = {folded_label(label): ends for label, ends in self.of_labels.items()}
        own = [folded.get(folded_label(codec.show(code)), self.others) for code in range(len(codec.labels))]
        places = np.where((codes >= 0) & (codes < len(own)), codes, len(own)).astype(np.int64)
        low, high = np.array([*own, self.others], float)[places].T
        return low, high

    def stretched(self, values: Floats, ends: tuple[Floats, Floats]) -> Floats:
        """From each row's own bounds onto the column's, so that every label gets all the bins."""
        low, high = ends
        return np.asarray(self.others[0] + (values - low) / np.maximum(high - low, 1e-300) * np.ptp(self.others))

    def shrunk(self, values: Floats, ends: tuple[Floats, Floats]) -> Floats:
        low, high = ends
        return np.asarray(low + (values - self.others[0]) / max(np.ptp(self.others), 1e-300) * (high - low))


def folded_label(label: object) -> str:
    """A key of a TOML table is always a text, whatever the label's type."""
    return str(label).removesuffix(".0").lower()
