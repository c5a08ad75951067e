"""Cutting texts into tokens: words, marks, and the things that are never learned as they stand."""

import functools
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Ints

LONGEST_TEXT = 8_000  # letters; the rest of a text is not read
MOST_SPACES = 2
FIRST_PLACEHOLDER = 0xF0000  # a plane that Unicode leaves to private use
PLACEHOLDERS = r"[\x{F0000}-\x{FFFFF}]"
# In these scripts each letter is a token, since no space shows where a word ends.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u30fc"
LETTER = rf"[\p{{L}}\p{{M}}&&[^{UNSPACED}]]"
WORD = rf"{LETTER}+"
EMAIL = r"[a-zA-Z0-9][a-zA-Z0-9._+-]*@[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)+"
LINK = r"(?i:https?://|www\.)[!-~]*[a-zA-Z0-9/]|[a-zA-Z0-9][a-zA-Z0-9.-]*\.(?:com|org|net|gov|edu)\b"
HANDLE = r"@[a-zA-Z_][a-zA-Z0-9_]{2,}"
STREET = (
    r"(?i:\d+[a-z]?,? (?:\p{L}+ ){1,2}(?:street|avenue|ave|boulevard|blvd|crescent|terrace)\b)"
    r"|\d+[a-z]?,? (?:\p{Lu}\p{L}+ ){1,2}(?i:road|rd|lane|drive|way|close|court|place|st)\b"
    r"|(?i:\p{L}+(?:stra(?:ss|ß)e|gasse|straat|laan|gatan) \d+)"
)
CODE = r"[a-zA-Z0-9]*(?:[0-9][a-zA-Z]+[0-9]|[a-zA-Z][0-9]+[a-zA-Z])[a-zA-Z0-9]*"
NUMBER = r"\d+(?:[.,:/-]\d+)*"
ENDING = rf"['\u2019]{LETTER}{{1,2}}\b"  # as in John's and don't, so that the name before it stands alone
TOKEN = rf" *(?:{EMAIL}|{LINK}|{HANDLE}|{STREET}|{CODE}|{NUMBER}|{WORD}|{ENDING}|[\r\n]+|[^ ])"


@dataclass(frozen=True)
class Tokens:
    """Of many texts, one after another."""

    spellings: pl.Series  # the distinct tokens, as they were written
    codes: Ints  # which of those each token is
    spaces: Ints  # before each
    rows: Ints  # its text

    @classmethod
    def of(cls, texts: pl.Series) -> "Tokens":
        lists = texts.fill_null("").str.slice(0, LONGEST_TEXT).str.extract_all(TOKEN)
        padded = lists.explode(empty_as_null=False)
        bare = padded.str.strip_chars_start(" ")
        spellings = bare.unique().sort()
        return cls(
            spellings=spellings,
            codes=bare.cast(pl.Enum(spellings)).to_physical().to_numpy().astype(np.int64),
            spaces=(padded.str.len_bytes() - bare.str.len_bytes()).to_numpy().clip(max=MOST_SPACES).astype(np.int64),
            rows=np.repeat(np.arange(len(lists)), lists.list.len().to_numpy()),
        )

    @functools.cached_property
    def folded(self) -> pl.Series:
        """Each spelling in lower case."""
        return self.spellings.str.to_lowercase()

    def are(self, of_spellings: pl.Series) -> Bools:
        """For each token, a test of its spelling."""
        return np.asarray(of_spellings.to_numpy()[self.codes], bool)

    def matching(self, pattern: str) -> Bools:
        return self.are(self.spellings.str.contains(f"^(?:{pattern})$"))

    def before(self, holds: Bools) -> Bools:
        """Whether it holds of the token before, in the same text."""
        return np.asarray(np.roll(holds, 1) & (np.diff(self.rows, prepend=-1) == 0))


def without_placeholders(texts: pl.Series) -> pl.Series:
    return texts.str.slice(0, LONGEST_TEXT).str.replace_all(PLACEHOLDERS, "")


def placeholder(number: int) -> str:
    """A token that no text has."""
    return chr(FIRST_PLACEHOLDER + number)


# Placeholders that a model file holds, so their numbers never change. A row's own values follow them.
START, END, RARE, GIVEN_NAME, FAMILY_NAME, CHINESE_NAME, JAPANESE_NAME = map(placeholder, range(7))
AN_EMAIL, A_LINK, A_HANDLE, A_STREET, A_NUMBER, A_DATE, UPPER, LOWER, TITLE = map(placeholder, range(7, 16))
FIRST_OWN_VALUE = 32
