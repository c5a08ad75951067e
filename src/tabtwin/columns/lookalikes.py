"""Texts in the look of real ones, with none of the words that may name someone."""

import functools
import re
import string

import polars as pl

from tabtwin.arrays import Rng
from tabtwin.schema.headers import THING_WORDS, Header
from tabtwin.schema.known_names import common_names
from tabtwin.schema.personal_labels import CONTACT
from tabtwin.schema.spec import FEWEST_PEOPLE
from tabtwin.schema.tokens import tokens_within

SLOT = "\0"
LETTERS = r"\p{L}[\p{L}\p{M}]*"
LONGEST_TEXT = 300
MOST_TEXTS = 20_000
LEAST_IN_TEMPLATE = 0.25  # of the texts
FEWEST_IN_TEMPLATE = 20
KNOWN_WORDS = 0.8  # with only those, every text might be a real one


def lookalikes(shown: pl.Series, count: int, rng: Rng) -> list[str]:
    """`shown` has one text of each person. Their marks stay, and their words and digits are new.

    Where the column is named for things, a word that several have may recur in its place. Elsewhere it may be a name.
    """
    texts = shown.head(MOST_TEXTS).str.slice(0, LONGEST_TEXT).str.replace_all(CONTACT, " someone ")
    tokens = sorted(tokens_within(texts.unique(maintain_order=True), frozenset()), key=len, reverse=True)
    texts = texts.str.replace_many(tokens, [SLOT] * len(tokens), leftmost=True) if tokens else texts
    frames = texts.filter(texts != "").str.extract_all(rf"{LETTERS}|\d+|(?s:.)")
    words = _common_words(frames) if Header(shown.name).noun in THING_WORDS else {}
    template = _template_words(frames)
    made = frames.gather(rng.integers(len(frames), size=count)).to_list() if len(frames) else []
    spelled = (
        "".join(piece if piece in template else _like(piece, words.get(place), rng) for place, piece in enumerate(one))
        for one in made
    )
    return list(dict.fromkeys(spelled))


def _template_words(frames: pl.Series) -> set[str]:
    """Those of very many different texts, as in "Order for ..." and "... Ltd". They say nothing of any one."""
    distinct = frames.unique()
    counts = distinct.list.unique().explode(empty_as_null=False).alias("piece").value_counts()
    common = counts.filter(pl.col("count") >= max(LEAST_IN_TEMPLATE * len(distinct), FEWEST_IN_TEMPLATE))["piece"]
    return {word for word in common.filter(common.str.contains(LETTERS)) if not _is_name(word)}


def _common_words(frames: pl.Series) -> dict[int, list[str]]:
    pieces = frames.alias("piece").to_frame().with_row_index("text").explode("piece", empty_as_null=False)
    pieces = pieces.with_columns(place=pl.int_range(pl.len()).over("text"))
    common = pieces.filter(
        pl.col("piece").str.contains(LETTERS), pl.col("text").n_unique().over("piece") >= FEWEST_PEOPLE
    )
    by_place = common.group_by("place").agg(pl.col("piece").unique().sort())
    return {place: [word for word in own if not _is_name(word)] for place, own in by_place.rows()}


@functools.cache
def _filler() -> list[str]:
    from faker.providers.lorem.en_US import Provider

    return [word.lower() for word in Provider.parts_of_speech["noun"] if word.isalpha()]


def _is_name(word: str) -> bool:
    names = common_names()
    return word.casefold() in names.given or word.casefold() in names.family


def _like(piece: str, words: list[str] | None, rng: Rng) -> str:
    if piece.isdecimal():
        return "".join(rng.choice(list(string.digits[1:]), len(piece)))
    if piece != SLOT and not re.match(r"[^\W\d_]", piece):
        return piece
    if words and piece != SLOT and rng.random() < KNOWN_WORDS:
        return words[rng.integers(len(words))]
    word = "".join(_filler()[place] for place in rng.integers(len(_filler()), size=1 + (piece == SLOT)))
    return word.upper() if piece.isupper() and len(piece) > 1 else word.title() if piece[0].isupper() else word
