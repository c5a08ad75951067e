"""The letter case of words and the spaces between them. The network knows neither."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Ints, Rng
from tabtwin.prose import tokens as tk
from tabtwin.prose.backoff import UNDECIDED, Backoff
from tabtwin.prose.holders import TextHolders
from tabtwin.prose.sentences import Sentences
from tabtwin.prose.tokens import Tokens

STYLES = (tk.UPPER, tk.LOWER, tk.TITLE)  # of a whole text, which then starts with this token
PLAIN = len(STYLES)
MIXED = 3  # a word's case, after lower, capitalised and upper
QUOTES = "\"'"


def styles_of(texts: pl.Series) -> Ints:
    has_case = texts.str.to_lowercase() != texts.str.to_uppercase()
    is_several = texts.str.contains(r"\p{L} +\p{L}")
    tests = [texts == _styled(texts, style) for style in range(len(STYLES))]
    tests[STYLES.index(tk.TITLE)] &= is_several
    return np.select([(has_case & test).to_numpy() for test in tests], range(len(STYLES)), PLAIN)


def _styled(texts: pl.Series, style: int) -> pl.Series:
    return (texts.str.to_uppercase, texts.str.to_lowercase, texts.str.to_titlecase)[style]()


def _cases(words: pl.Series) -> list[pl.Series]:
    return [words, words.str.slice(0, 1).str.to_uppercase() + words.str.slice(1), words.str.to_uppercase()]


@dataclass(frozen=True, kw_only=True)
class Orthography:
    spaces: Backoff
    cases: Backoff
    mixed: dict[str, str]  # such as iPhone

    @classmethod
    def fitted(cls, tokens: Tokens, sentences: Sentences, is_plain: Bools, holders: TextHolders) -> "Orthography":
        """`is_plain` tells the texts that have no style."""
        own = holders.take(tokens.rows)
        cases = np.select([(one == tokens.spellings).to_numpy() for one in _cases(tokens.folded)], range(MIXED), MIXED)
        at = np.flatnonzero(is_plain[tokens.rows] & tokens.matching(f"{tk.WORD}|{tk.HANDLE}") & _have_case(sentences))
        of_mixed = at[cases[tokens.codes[at]] == MIXED]
        mixed = tokens.spellings.gather(own.take(of_mixed).shared_keys(tokens.codes[of_mixed]))
        return cls(
            spaces=Backoff.fitted(_space_keys(sentences), tokens.spaces, own),
            cases=Backoff.fitted([one[at] for one in _case_keys(sentences)], cases[tokens.codes[at]], own.take(at)),
            mixed={word.lower(): word for word in mixed},
        )

    def cased(self, sentences: Sentences, rng: Rng) -> pl.Series:
        words = sentences.words
        spellings = pl.concat([*_cases(words), words.replace(self.mixed)])
        cases = self.cases.drawn(_case_keys(sentences), rng).clip(0) * _have_case(sentences)
        return spellings.gather(cases * len(words) + sentences.codes)

    def joined(self, cells: pl.Series, sentences: Sentences, styles: Ints, rng: Rng) -> pl.Series:
        """A text for each of the `styles`, from its tokens."""
        spaces = self.spaces.drawn(_space_keys(sentences), rng)
        spaces = np.where(spaces == UNDECIDED, sentences.are(sentences.words.str.contains(tk.WORD)), spaces)
        pieces = pl.Series([" " * count for count in range(tk.MOST_SPACES + 1)]).gather(spaces) + cells
        made = pl.DataFrame({"row": sentences.rows, "text": pieces}).group_by("row").agg(pl.col("text").str.join(""))
        texts = pl.repeat("", len(styles), eager=True).scatter(made["row"], made["text"])
        for style in set(np.unique(styles)) - {PLAIN}:
            texts = _styled(texts, style).zip_with(pl.Series(styles == style), texts)
        return texts


def _have_case(sentences: Sentences) -> Bools:
    return sentences.are(sentences.words.str.contains(f"^(?:{tk.WORD}|{tk.HANDLE})$"))


def _kinds(sentences: Sentences) -> Ints:
    """For each word of the vocabulary, the first that is like it. A mark is like no other."""
    kinds = sentences.words.str.replace(f"^{tk.LETTER}{{1,2}}$", "c")  # as in a code or a unit, which take no space
    kinds = kinds.str.replace(f"^(?:{tk.LETTER}{{3,}}|{tk.RARE}|{tk.GIVEN_NAME}|{tk.FAMILY_NAME})$", "a")
    kinds = kinds.str.replace(f"^{tk.HANDLE}$", tk.A_HANDLE)
    kinds = kinds.str.replace(f"^[{tk.UNSPACED}{tk.CHINESE_NAME}{tk.JAPANESE_NAME}]$", "b").str.slice(0, 1)
    _, first, at = np.unique(kinds.to_numpy(), return_index=True, return_inverse=True)
    return np.asarray(first[at])


def _space_keys(sentences: Sentences) -> list[Ints]:
    kinds = _kinds(sentences)
    size = len(kinds)
    is_open = np.zeros(len(sentences.codes), np.int64)
    for quote in map(sentences.code_of, QUOTES):
        is_beside = (sentences.codes == quote) | (sentences.previous == quote)
        is_open |= is_beside & (sentences.sums_before((sentences.codes == quote).astype(np.int64)) % 2)
    own, before = sentences.codes, sentences.previous
    pairs = [(before, own), (kinds[before], own), (kinds[before], kinds[own])]
    return [(first * size + second) * 2 + is_open for first, second in pairs]


def _case_keys(sentences: Sentences) -> list[Ints]:
    before = _kinds(sentences)[sentences.previous]
    size = len(sentences.words)
    return [sentences.previous * size + sentences.codes, before * size + sentences.codes, before]
