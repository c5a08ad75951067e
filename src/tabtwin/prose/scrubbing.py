"""Putting a placeholder for each name, number, date and address, before anything is learned from a text."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints
from tabtwin.prose import tokens as tk
from tabtwin.prose.dates import read_dates
from tabtwin.prose.names import name_tokens, without_unspaced_names
from tabtwin.prose.tokens import Tokens
from tabtwin.schema.known_names import common_names

SHORTEST_FIRM = 5  # letters
CONTACTS = {tk.AN_EMAIL: tk.EMAIL, tk.A_LINK: tk.LINK, tk.A_HANDLE: tk.HANDLE, tk.A_STREET: tk.STREET}


@dataclass(frozen=True)
class Scrubbed:
    tokens: Tokens  # as they were written
    words: pl.Series  # the distinct words in lower case, the marks and the placeholders
    codes: Ints  # which of those each token is
    days: Floats  # of each token that is a date
    names: frozenset[str]  # the words that were taken out as such, in lower case

    @classmethod
    def of(cls, texts: pl.Series, of_data: Collection[str], allowed: Collection[str]) -> "Scrubbed":
        """`of_data` are the words of the data's names and logins, and the `allowed` words are no names."""
        tokens = Tokens.of(without_unspaced_names(texts, of_data))
        plain = tokens.folded.to_list()
        days = np.full(len(plain), np.nan)
        numbers = tokens.spellings.str.contains(f"^(?:{tk.CODE}|{tk.NUMBER})$").arg_true().to_list()
        spelled = tokens.spellings.gather(numbers).to_list()
        for place, number, date in zip(numbers, spelled, read_dates(spelled), strict=True):
            plain[place] = tk.A_DATE + date[0] if date else tk.A_NUMBER + shape_of(number)
            days[place] = date[1] if date else np.nan
        for stand_in, pattern in CONTACTS.items():
            for place in tokens.spellings.str.contains(f"^(?:{pattern})$").arg_true():
                plain[place] = plain[place] if _is_allowed(plain[place], allowed) else stand_in
        is_name = name_tokens(tokens, of_data, allowed)
        as_names = [tk.GIVEN_NAME if _is_given(word) else tk.FAMILY_NAME for word in plain]
        words, at = np.unique(np.array([*plain, *as_names], object), return_inverse=True)
        return cls(
            tokens=tokens,
            words=pl.Series(words.tolist(), dtype=pl.String),
            codes=at[tokens.codes + len(plain) * is_name],
            days=days[tokens.codes],
            names=frozenset(tokens.folded.gather(tokens.codes[is_name])),
        )


def shape_of(number: str) -> str:
    """With # for a digit, 0 for a leading zero, and a or A for a letter."""
    shape = re.sub(r"\d", "#", re.sub("[A-Z]", "A", re.sub("[a-z]", "a", number)))
    return "0" + shape[1:] if number[0] == "0" and len(number) > 1 else shape


def _is_allowed(contact: str, allowed: Collection[str]) -> bool:
    """Also the handle of a firm that is a label, as @northwindhelp is of Northwind."""
    starts = [contact[1:end] for end in range(1 + SHORTEST_FIRM, len(contact) + 1) if contact[0] == "@"]
    return any(one in allowed for one in [contact, *starts])


def _is_given(word: str) -> bool:
    return word in common_names().given and word not in common_names().family
