"""What the twin's texts have in the place of names, numbers, dates and addresses."""

import hashlib
import string
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.prose import tokens as tk
from tabtwin.prose.backoff import UNDECIDED, Backoff
from tabtwin.prose.beside import Beside
from tabtwin.prose.dates import Dates
from tabtwin.prose.holders import TextHolders
from tabtwin.prose.own_values import OwnValue, own_placeholder
from tabtwin.prose.scrubbing import Scrubbed
from tabtwin.prose.sentences import Sentences

POOL = 300
SHORT_NUMBER = r"^(.{1,3}|\d\d?[^\w]\d|\d[^\w]\d\d)$"  # too short to be anybody's number
FAKED = {
    tk.GIVEN_NAME: ("en_US", "first_name"),
    tk.FAMILY_NAME: ("en_US", "last_name"),
    tk.CHINESE_NAME: ("zh_CN", "name"),
    tk.JAPANESE_NAME: ("ja_JP", "last_name"),
    tk.AN_EMAIL: ("en_US", "safe_email"),
    tk.A_LINK: ("en_US", "safe_domain_name"),
    tk.A_HANDLE: ("en_US", "user_name"),
    tk.A_STREET: ("en_US", "street_address"),
}
LETTERS = {"#": string.digits, "a": string.ascii_lowercase, "A": string.ascii_uppercase}


@dataclass(frozen=True, kw_only=True)
class Fills:
    pools: dict[str, list[str]]  # by placeholder
    own_values: list[OwnValue]
    dates: Dates
    short_numbers: list[str]  # such as sizes and doses, that many people have
    short_choice: Backoff

    @classmethod
    def fitted(
        cls,
        scrubbed: Scrubbed,
        sentences: Sentences,
        *,
        texts: pl.Series,
        beside: Beside,
        holders: TextHolders,
        own_values: list[OwnValue],
    ) -> "Fills":
        tokens = scrubbed.tokens
        at = np.flatnonzero(sentences.starting(tk.A_NUMBER))
        own = holders.take(tokens.rows[at])
        codes, which, is_shared = own.shared(tokens.codes[at])
        is_shared &= tokens.spellings.gather(codes).str.contains(SHORT_NUMBER).to_numpy()
        outcomes = np.where(is_shared, np.cumsum(is_shared) - 1, UNDECIDED)[which]
        is_lower = tokens.are(tokens.spellings == tokens.folded)
        pools = {word: _pool(word, texts) for word in FAKED if word in sentences.words}
        for word in (word for word in pools if is_lower[sentences.codes == sentences.code_of(word)].mean() > 0.5):
            pools[word] = [one.lower() for one in pools[word]]
        return cls(
            pools=pools,
            own_values=own_values,
            dates=Dates.fitted(scrubbed.days, tokens.rows, beside, holders.least),
            short_numbers=tokens.spellings.gather(codes[is_shared]).to_list(),
            short_choice=Backoff.fitted(_neighbours(sentences, at), outcomes, own, is_total=False),
        )

    def filled(self, cells: pl.Series, sentences: Sentences, beside: Beside, rng: Rng) -> pl.Series:
        """`cells` has each token as it is spelled."""
        own_values = {own_placeholder(number): own for number, own in enumerate(self.own_values)}
        places = np.flatnonzero(sentences.are(sentences.words.str.contains(tk.PLACEHOLDERS)))
        for code in np.unique(sentences.codes[places]):
            at = places[sentences.codes[places] == code]
            word = sentences.words[int(code)]
            if word in self.pools:
                made = pl.Series(self.pools[word]).gather(rng.integers(len(self.pools[word]), size=len(at)))
            elif word in own_values:
                made = own_values[word].of(beside).gather(sentences.rows[at]).fill_null("")
            elif word.startswith(tk.A_DATE):
                made = self.dates.written(word[1:], sentences.rows[at], beside, rng)
            else:
                short = self.short_choice.drawn(_neighbours(sentences, at), rng)
                made = pl.Series([*self.short_numbers, None], dtype=pl.String).gather(short)
                made = made.fill_null(_of_shape(word[1:], len(at), rng))
            cells = cells.scatter(at, made)
        return cells


def _neighbours(sentences: Sentences, at: Ints) -> list[Ints]:
    size = len(sentences.words)
    own, before, after = (one[at] for one in (sentences.codes, sentences.previous, sentences.following))
    return [(own * size + before) * size + after, own * size + after, own * size + before, own]


def _of_shape(shape: str, count: int, rng: Rng) -> pl.Series:
    choices = [LETTERS.get(letter, letter) for letter in shape]
    choices[0] = choices[0][1:] if shape[0] == "#" else choices[0]
    return pl.Series(map("".join, zip(*(rng.choice(list(own), count) for own in choices), strict=True)))


def _pool(word: str, texts: pl.Series) -> list[str]:
    """None of them is in a real text."""
    from faker import Faker

    locale, maker = FAKED[word]
    faker = Faker(locale, use_weighting=False)
    # A seed that others could guess would show the real names: they are the ones missing from the pool.
    faker.seed_instance(hashlib.sha256(texts.str.join("\n").item().encode()).hexdigest())
    made = list(dict.fromkeys(getattr(faker, maker)() for _ in range(POOL)))
    found = texts.str.extract_many(made, ascii_case_insensitive=True, overlapping=True).explode(empty_as_null=False)
    taken = set(found.str.to_lowercase())
    return ["@" * (word == tk.A_HANDLE) + one for one in made if one.lower() not in taken] or ["(name)"]
