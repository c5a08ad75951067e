"""Learning a column's text."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.errors import TabtwinError
from tabtwin.prose import tokens as tk
from tabtwin.prose.beside import Beside
from tabtwin.prose.fills import Fills
from tabtwin.prose.given import Feature, Given
from tabtwin.prose.holders import TextHolders
from tabtwin.prose.lengths import Lengths
from tabtwin.prose.model import Prose
from tabtwin.prose.own_values import without_own_values
from tabtwin.prose.scrubbing import Scrubbed
from tabtwin.prose.sentences import Sentences
from tabtwin.prose.spelling import PLAIN, STYLES, Orthography, styles_of
from tabtwin.prose.training import fit_writer
from tabtwin.threads import serial_blas

FEWEST_HOLDERS = 200
MOST_BYTES = 8_000_000  # that are learned from
MOST_WORDS = 12_000
MOST_RARE = 0.35  # of the tokens


@dataclass(frozen=True, kw_only=True)
class RealTexts:
    texts: pl.Series  # none is missing
    beside: Beside
    holders: TextHolders
    personal: list[str]  # the columns beside it that name someone
    names: Collection[str]  # the words of all names and logins of the data
    allowed: Collection[str]  # words that are no names

    def take(self, rows: Ints) -> "RealTexts":
        own = self.texts.gather(rows)
        return replace(self, texts=own, beside=self.beside.take(rows), holders=self.holders.take(rows))


def fit_prose(real: RealTexts, rng: Rng) -> tuple[Prose, int]:
    """With how many distinct names were taken out."""
    real = replace(real, texts=tk.without_placeholders(real.texts))
    order = rng.permutation(len(real.texts))
    real = real.take(order[np.cumsum(real.texts.str.len_bytes().to_numpy()[order]) <= MOST_BYTES])
    holders = real.holders
    _check_people(real)
    styles = styles_of(real.texts)
    texts, own_values = without_own_values(real.texts, real.beside, real.personal, holders)
    scrubbed = Scrubbed.of(texts, real.names, real.allowed)
    whole = _with_ends(scrubbed, styles, holders)
    sentences = whole.only(~whole.are(whole.words.is_in([tk.END, *STYLES])))
    _check_words(sentences, real)
    lengths = Lengths.fitted(real.texts, scrubbed.tokens, sentences, holders)
    columns = real.beside.columns
    given = Given(
        features=[Feature.fitted(real.beside, name, holders) for name in columns if name not in real.personal],
        texts=[name for name, column in columns.items() if column.kind == "prose"],
    )
    rows = given.of(real.beside, whole.words, len(texts))
    with serial_blas():
        writer = fit_writer(whole, given=given, rows=rows, lengths=lengths, holders=holders, rng=rng)
    prose = Prose(
        writer=writer,
        orthography=Orthography.fitted(scrubbed.tokens, sentences, styles == PLAIN, holders),
        fills=Fills.fitted(
            scrubbed, sentences, texts=real.texts, beside=real.beside, holders=holders, own_values=own_values
        ),
    )
    return prose, len(scrubbed.names)


def _refusal(real: RealTexts, reason: str) -> TabtwinError:
    return TabtwinError(
        f"The text of column {real.texts.name!r} cannot be learned safely: {reason}. "
        "Give more rows, or leave the column as filler."
    )


def _check_people(real: RealTexts) -> None:
    count = len(np.unique(real.holders.people[(real.texts.str.strip_chars() != "").to_numpy()]))
    if count < FEWEST_HOLDERS:
        raise _refusal(real, f"{count:,} people have one to learn from, and it takes {FEWEST_HOLDERS}")


def _check_words(sentences: Sentences, real: RealTexts) -> None:
    share = np.mean(sentences.codes == sentences.code_of(tk.RARE))
    if share > MOST_RARE:
        least = real.holders.least
        raise _refusal(
            real, f"{share:.0%} of its words are shared by fewer than {least} people, and may not be written"
        )


def _with_ends(scrubbed: Scrubbed, styles: Ints, holders: TextHolders) -> Sentences:
    """In a vocabulary of the shared tokens. A text starts with its style, if that is shared, and has an end."""
    first = len(scrubbed.words)
    words = pl.concat([scrubbed.words, pl.Series([*STYLES, tk.END])])
    styled = np.flatnonzero((styles != PLAIN) & np.isin(styles, holders.shared_keys(styles)))
    rows = np.concatenate([styled, scrubbed.tokens.rows, np.arange(len(styles))])
    codes = np.concatenate([first + styles[styled], scrubbed.codes, np.full(len(styles), len(words) - 1)])
    order = np.argsort(rows, kind="stable")
    shared = holders.take(rows).shared_keys(codes)
    kept = shared[np.argsort(-np.bincount(codes)[shared], kind="stable")][:MOST_WORDS]
    places = np.full(len(words), len(kept))
    places[kept] = np.arange(len(kept))
    return Sentences(pl.concat([words.gather(kept), pl.Series([tk.RARE, tk.START])]), places[codes[order]], rows[order])
