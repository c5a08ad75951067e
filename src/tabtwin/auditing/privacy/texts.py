"""Real free text in the twin, found by its rare words and runs of words, so that small edits do not hide it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.auditing.privacy.singling import Singled, singled_out
from tabtwin.auditing.tables import AuditTables

RUNS = (1, 3, 6, 12)  # in words; the longer ones are rare even in notes with a small vocabulary
FEWEST_WORDS = 2  # on average, for a column to count as text
MOST_WORDS = 1_000_000
# Scripts without spaces are compared letter by letter.
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w&&[^\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+"
MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class RepeatedText:
    column: str
    by_run: list[Singled]  # for each length in RUNS


@dataclass(frozen=True)
class Words:
    hashes: Ints
    rows: Ints

    @classmethod
    def of(cls, texts: pl.Series, most: int = MOST_WORDS) -> "Words":
        texts = texts.filter(texts.str.len_bytes().fill_null(0).cum_sum() <= 10 * most)
        words = texts.fill_null("").str.to_lowercase().str.extract_all(WORD)
        rows = np.repeat(np.arange(len(words)), words.list.len().to_numpy())
        return cls(words.explode(empty_as_null=False).hash().to_numpy()[:most], rows[:most])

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


def search_texts(tables: AuditTables, rng: Rng) -> list[RepeatedText]:
    names = [values.name for values in tables.train.frame.get_columns() if _is_text(values)]
    if not names:
        return []
    # Text may have been moved, so every column of text in the twin is searched.
    columns = [*tables.synthetic.frame.get_columns(), *tables.extra.get_columns()]
    twin = [Words.of(one) for one in columns if (one.dtype == pl.String and one.name in names) or _is_text(one)]
    if not twin:
        return []
    twin_runs = {length: np.concatenate([words.runs(length)[0] for words in twin]) for length in RUNS}
    # Whole people in a random order, since only the first so many words are used.
    order = np.argsort(rng.permutation(len(tables.is_member))[tables.real.people], kind="stable")
    people = tables.real.people[order]
    results = []
    for name in names:
        real = Words.of(tables.real.frame[name].gather(order))
        by_run = []
        for length in RUNS:
            marks, rows = real.runs(length)
            by_run.append(singled_out(marks, people[rows], tables.is_member, twin_runs[length]))
        results.append(RepeatedText(name, by_run))
    return results


def _is_text(values: pl.Series) -> bool:
    if values.dtype != pl.String or values.n_unique() < 20:
        return False
    examined = values.drop_nulls().unique(maintain_order=True).head(500).str.slice(0, 1_000)
    is_prose = examined.str.contains(r"\p{L}.*\s.*\p{L}|[\p{Han}\p{Hiragana}\p{Thai}]{4}").sum() > 0.2 * len(examined)
    return is_prose and bool(examined.str.count_matches(WORD).to_numpy().mean() >= FEWEST_WORDS)
