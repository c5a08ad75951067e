"""Finding the names in texts: by lists, by the data's own columns, by titles and by capitals."""

import calendar
import functools
import importlib
import pkgutil
import re
from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Ints
from tabtwin.prose.tokens import CHINESE_NAME, JAPANESE_NAME, LETTER, UNSPACED, WORD, Tokens
from tabtwin.schema.known_names import all_names, common_names, plain_words

TITLES = r"(?i)dr|dra|mr|mrs|ms|miss|prof|sir|herrn?|frau|mme|mlle|monsieur|madame|señora?|sra|dott"
CAPITALISED = r"\p{Lu}\p{L}*\p{Ll}\p{L}*"
IN_CAPITALS = r"\p{Lu}{5,}"  # fewer are an abbreviation
ARTICLES = r"(?i)the|an?|this|my|his|her|its|their|your|l[aeo]s?|el|une?|una|il|de[mnr]|die|das|eine?|het|een|\d+"
SHORTEST_NAME = 3
SHORTEST_IN_CODE = 5  # letters; fewer are a part of a random one
LEAST_CASED = 0.005  # of the words, that have a capital within a sentence, for a column to mark its names so
LEAST_CAPITALS = 0.25  # of a listed word's uses within a sentence, in such a column
MOST_ARTICLES = 0.05  # of a listed word's uses; more make it a noun, as "the baker"
LEAST_WITHIN = 0.1  # of a word's capitals at the start of a sentence, for those within one to be no slips
GERMAN = ("und", "der", "die", "das", "ist", "nicht", "mit")  # which gives every noun a capital
LEAST_GERMAN = 0.04  # of the words
CHINESE_TITLES = "医生|醫生|醫師|医师|大夫|先生|女士|小姐|老师|老師|主任|护士|護士|经理|經理|教授"
JAPANESE_TITLES = "さん|さま|様|先生|医師|氏|くん|ちゃん"
KANA = r"[\p{Hiragana}\p{Katakana}]"


def name_tokens(tokens: Tokens, of_data: Collection[str], allowed: Collection[str]) -> Bools:
    """Which tokens are names. `of_data` are the words of its names and logins, and the `allowed` words are none."""
    words, of_spellings = np.unique(tokens.folded.to_numpy(), return_inverse=True)
    at = of_spellings[tokens.codes]

    def among(known: Collection[str]) -> Bools:
        return np.array([word in known for word in words], bool)

    def counts(holds: Bools) -> Ints:
        return np.bincount(at, holds, len(words))

    is_word = tokens.matching(WORD)
    is_title = tokens.matching(TITLES)
    follows_title = tokens.before(is_title | (tokens.before(is_title) & tokens.matching(r"\.")))
    is_lower = is_word & tokens.matching(r"\p{Ll}+")
    has_lower = np.bincount(tokens.rows, is_lower)[tokens.rows] > 0  # else its capitals say nothing
    is_shouted = tokens.matching(IN_CAPITALS) & (counts(is_lower) == 0)[at]  # a heading's word has other uses
    is_capital = has_lower & (tokens.matching(CAPITALISED) | is_shouted)
    is_within = is_capital & (follows_title | tokens.before(is_word | tokens.matching(",")))
    is_german = counts(is_word)[among(GERMAN)].sum() > LEAST_GERMAN * is_word.sum()
    is_listed = among({*common_names().given, *common_names().family, *of_data})
    is_anywhere = is_listed | among(all_names().given) | among(all_names().family)
    is_plain = among(plain_words())
    is_long = np.array([len(word) >= SHORTEST_NAME for word in words], bool)
    follows_given = tokens.before((among(common_names().given) & ~is_plain & is_long)[at])

    is_mostly_capital = counts(is_capital) > counts(is_lower)
    is_proper = (counts(is_within) > counts(is_lower)) & (counts(is_within) >= LEAST_WITHIN * counts(is_capital))
    stands_as_name = 2 * counts(follows_title | follows_given) > counts(is_word)
    is_noun = counts(tokens.before(tokens.matching(ARTICLES))) > MOST_ARTICLES * counts(is_word)
    is_as_listed = is_listed & ~is_noun
    if is_within.sum() > LEAST_CASED * is_word.sum():
        is_as_listed &= among(of_data) | (counts(is_within) > LEAST_CAPITALS * counts(is_within | is_lower))
    is_name = is_as_listed | stands_as_name | (is_proper & (not is_german)) | (is_mostly_capital & is_anywhere)
    # A plain word such as Brown or Will is a name only where it is written as one.
    is_name_here = (follows_title & is_capital) | ((follows_title | follows_given | is_within) & is_listed[at])
    is_name_here |= np.roll(follows_given & is_listed[at], -1)
    is_other = among({*allowed, *_calendar_words()})
    found = ((is_name & ~is_plain & is_long)[at] | is_name_here) & (follows_title | ~is_other[at])
    return np.asarray(found & is_word & ~is_title)


def without_unspaced_names(texts: pl.Series, of_data: Collection[str]) -> pl.Series:
    """In Chinese and Japanese a name shows by the title after it, by its two parts, or by the data's own."""
    if not texts.str.contains(f"[{UNSPACED}]").any():
        return texts
    is_japanese = 2 * texts.str.contains(KANA).sum() > texts.str.contains(r"\p{Han}").sum()
    family, given = _unspaced_names(("ja_JP",) if is_japanese else ("zh_CN", "zh_TW"))
    if is_japanese:
        titled = rf"(?:{family})[\p{{Han}}]{{0,2}}|\p{{Han}}{{2,3}}|[\p{{Katakana}}\u30fc]{{2,8}}"
        titles, name = JAPANESE_TITLES, JAPANESE_NAME
    else:
        titled = rf"(?:{family})\p{{Han}}{{0,2}}?"
        titles, name = CHINESE_TITLES, CHINESE_NAME
    own = sorted(word for word in of_data if len(word) > 1 and re.match("[\u3040-\u9fff]", word))
    texts = texts.str.replace_many(sorted(own, key=len, reverse=True), [name], leftmost=True) if own else texts
    return texts.str.replace_all(f"(?:{titled})({titles})", name + "${1}").str.replace_all(
        f"(?:{family}) ?(?:{given})", name
    )


@functools.cache
def _unspaced_names(locales: tuple[str, ...]) -> tuple[str, str]:
    """Patterns for the family names and the given ones. A single letter is more often a word's."""
    providers = [importlib.import_module(f"faker.providers.person.{locale}").Provider for locale in locales]
    family = {name for provider in providers for name in provider.last_names}
    given = {name for provider in providers for name in provider.first_names if len(name) > 1}
    return "|".join(sorted(family, reverse=True)), "|".join(sorted(given, reverse=True))


@functools.cache
def _calendar_words() -> frozenset[str]:
    from faker.providers import date_time

    words = [*calendar.day_name, *calendar.day_abbr, *calendar.month_name, *calendar.month_abbr]
    for locale in pkgutil.iter_modules(date_time.__path__):
        provider = importlib.import_module(f"{date_time.__name__}.{locale.name}").Provider
        words += [word for kind in ("DAY_NAMES", "MONTH_NAMES") for word in getattr(provider, kind, {}).values()]
    return frozenset(word.lower() for word in words)


def label_words(columns: Iterable[pl.Series]) -> frozenset[str]:
    """In lower case. A whole label is one too, without its spaces."""
    parts = [own for cells in columns for own in (_words(cells, WORD), _words(cells.str.replace_all(" ", ""), ".+"))]
    return frozenset(word for own in parts for word in own)


def personal_words(cells: pl.Series) -> frozenset[str]:
    """Of a column of names, logins or addresses. What most of its values share, such as a prefix, is nobody's."""
    cells = cells.drop_nulls().unique()
    has_digit = cells.str.contains(r"\d")
    unspaced = cells.filter(cells.str.contains(f"[{UNSPACED}]"))
    words = pl.concat(
        [
            _words(cells.filter(~has_digit), f"{WORD}|[{UNSPACED}]+"),
            _words(cells.filter(has_digit), f"{LETTER}{{{SHORTEST_IN_CODE},}}"),
            unspaced.filter(unspaced.str.contains(r"\s")).str.replace_all(r"\s", ""),
        ]
    )
    counts = words.alias("word").value_counts()
    return frozenset(counts.filter(pl.col("count") <= max(len(cells) / 2, 2))["word"])


def _words(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.to_lowercase().str.extract_all(pattern).explode(empty_as_null=False).drop_nulls()
