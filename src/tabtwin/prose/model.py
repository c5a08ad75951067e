"""A column's learned text."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Rng
from tabtwin.prose.beside import Beside
from tabtwin.prose.fills import Fills
from tabtwin.prose.spelling import PLAIN, STYLES, Orthography
from tabtwin.prose.tokens import END
from tabtwin.prose.writer import AT_ONCE, Writer


@dataclass(frozen=True, kw_only=True)
class Prose:
    writer: Writer
    orthography: Orthography
    fills: Fills

    def written(self, beside: Beside, count: int, rng: Rng) -> pl.Series:
        parts = [np.arange(start, min(start + AT_ONCE, count)) for start in range(0, count, AT_ONCE)]
        return pl.concat([pl.Series(dtype=pl.String), *(self._some(beside.take(at), len(at), rng) for at in parts)])

    def _some(self, beside: Beside, count: int, rng: Rng) -> pl.Series:
        writer = self.writer
        drawn = writer.written(writer.given.of(beside, writer.words, count), rng)
        styles = np.full(count, PLAIN)
        for style, word in enumerate(STYLES):
            styles[drawn.rows[drawn.is_first & (drawn.codes == drawn.code_of(word))]] = style
        sentences = drawn.only(~drawn.are(drawn.words.is_in([END, *STYLES])))
        cells = self.fills.filled(self.orthography.cased(sentences, rng), sentences, beside, rng)
        return writer.lengths.cut(self.orthography.joined(cells, sentences, styles, rng))
