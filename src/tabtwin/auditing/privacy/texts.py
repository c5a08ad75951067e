"""Real free text in the twin, found by its rare words and runs of words, so that small edits do not hide it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.auditing.estimates import SEVERITY, Layer
from tabtwin.auditing.privacy.singling import singled_out
from tabtwin.auditing.trio import Trio

RUNS = (1, 3, 6, 12)  # in words; the longer ones are rare even in notes with a small vocabulary
FEWEST_WORDS = 2  # on average, for a column to count as text
MOST_WORDS = 1_000_000
# Scripts without spaces are compared letter by letter.
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+"
MIXER = np.uint64(0x9E3779B97F4A7C15)
ADVICE = "Do not hand this twin out as it is. Drop that column, or replace its text."


@dataclass(frozen=True)
class Words:
    hashes: Ints
    rows: Ints

    @classmethod
    def of(cls, texts: pl.Series) -> "Words":
        texts = texts.filter(texts.str.len_bytes().fill_null(0).cum_sum() <= 10 * MOST_WORDS)
        words = texts.fill_null("").str.to_lowercase().str.extract_all(WORD)
        rows = np.repeat(np.arange(len(words)), words.list.len().to_numpy())
        return cls(words.explode(empty_as_null=False).hash().to_numpy()[:MOST_WORDS], rows[:MOST_WORDS])

    def runs(self, length: int) -> tuple[Ints, Ints]:
        """Each run of that many words within a cell, and its row. A shorter cell is one run."""
        keys = np.zeros(len(self.hashes), np.uint64)
        rows = np.append(self.rows, np.full(length, -1))
        hashes = np.append(self.hashes, np.zeros(length, np.uint64))
        for offset in range(length):
            within = rows[offset : offset + len(keys)] == self.rows
            keys = keys * MIXER + hashes[offset : offset + len(keys)] * within
        kept = within | (np.diff(self.rows, prepend=-1) > 0)
        return keys[kept], self.rows[kept]


def audit_texts(trio: Trio, layer: Layer, rng: Rng) -> None:
    layer.figures["texts"] = []
    names = [values.name for values in trio.train.frame.get_columns() if _is_text(values)]
    if not names:
        return
    # Text may have been moved, so every column of text in the twin is searched.
    columns = [*trio.synthetic.frame.get_columns(), *trio.extra.get_columns()]
    twin = {
        values.name: Words.of(values)
        for values in columns
        if (values.dtype == pl.String and values.name in names) or _is_text(values)
    }
    if not twin:
        return
    twin_runs = {length: np.concatenate([words.runs(length)[0] for words in twin.values()]) for length in RUNS}
    order = np.argsort(rng.permutation(len(trio.is_member))[trio.real_people], kind="stable")
    for name in names:
        real = Words.of(trio.real_cells(name).gather(order))
        results = []
        for length in RUNS:
            marks, rows = real.runs(length)
            results.append(singled_out(marks, trio.real_people[order][rows], trio.is_member, twin_runs[length]))
        searches = len(RUNS) * len(names)
        worst = max(results, key=lambda one: (SEVERITY.index(one.level(searches)), one.rate - one.control_rate))
        level = worst.level(searches)
        layer.figures["texts"].append({"column": name, "people": worst.figure(), "level": level})
        layer.report(
            level,
            f"The twin repeats rare words, or runs of words, from the {name} of {worst.comparison()}.",
            ADVICE,
        )


def _is_text(values: pl.Series) -> bool:
    if values.dtype != pl.String or values.n_unique() < 20:
        return False
    examined = values.drop_nulls().unique(maintain_order=True).head(500).str.slice(0, 1_000)
    is_prose = examined.str.contains(r"\p{L}.*\s.*\p{L}|[\p{Han}\p{Hiragana}\p{Thai}]{4}").sum() > 0.2 * len(examined)
    return is_prose and bool(examined.str.count_matches(WORD).to_numpy().mean() >= FEWEST_WORDS)
