"""Each column's kind, with the reason."""

import numpy as np
import polars as pl

from tabtwin.arrays import Ints
from tabtwin.schema.evidence import FEWEST_GROUPS, Evidence
from tabtwin.schema.headers import NAME_WORDS, POSTCODE_WORDS, TEXT_WORDS, THING_WORDS
from tabtwin.schema.personal_data import FULL_NAMES, NOBODY
from tabtwin.schema.personal_labels import hold_given_names, personal_labels
from tabtwin.schema.profiles import FEW_VALUES, MANY_VALUES, WORDS, Profile
from tabtwin.schema.spec import FEWEST_PEOPLE, FREE_TEXT, INVENTED, MANY_SINGLES, PEOPLE_AMONG_MANY, WITH_TOKENS, Kind

YES_NO = [{"yes", "no"}, {"y", "n"}, {"t", "f"}, {"true", "false"}, {"0", "1"}]
SENTENCE = 6  # spaces
LEAST_COMMON = 0.4  # of the rows, whose labels can be passed on; with fewer, the column is invented
LEAST_COMMON_THINGS = 0.1
COMMON_LABEL = 0.02  # of the cells
MOST_PLAIN_LABELS = 300
PHRASE = r"^(\p{Lu}\p{Ll}+|[^\[{@\s][^@\s]* [^@]+|\W+)$"  # so no login, and no list of them


def infer_kind(column: Profile, names_someone: str | None, people: Ints | None) -> tuple[Kind, str]:
    """`names_someone` is the reason, if the column's values were found to."""
    values = column.values
    if not column.coded.distinct:
        return "category", "every cell is empty"
    if values.dtype == pl.Boolean:
        return "boolean", "true and false"
    if values.dtype.is_temporal():
        return "datetime", "every value is a date or a time"
    if column.coded.distinct <= 2 and (spelled := set(column.texts.str.to_lowercase())) in YES_NO:
        return "boolean", " and ".join(sorted(spelled))
    if values.has_nulls() and column.coded.distinct == 1 and column.texts[0] == "1":
        return "boolean", "a tick or a blank"
    if names_someone:
        is_text = names_someone == WITH_TOKENS and not _are_short_codes(column)
        return "text" if is_text else _invented(column), names_someone
    evidence = Evidence(column)
    if not (column.is_text or evidence.scores.codes > 0):
        return ("integer", "whole numbers") if column.is_whole else ("number", "numbers with decimals")
    are_things = column.header.noun in THING_WORDS and _common_share(column, people) >= LEAST_COMMON
    if column.is_text and column.coded.distinct > MANY_VALUES and _is_prose(column) and not are_things:
        return "text", FREE_TEXT
    if column.is_atlas:
        return "category", "countries or states"
    count = column.coded.distinct
    are_plain = count < FEW_VALUES or (column.are_words and column.header.names_no_people)
    if _common_share(column, people) < (LEAST_COMMON_THINGS if are_plain else LEAST_COMMON):
        return _invented(column), "most values are too rare to pass on"
    return "category", f"{count:,} distinct label{'s' * (count > 1)}" if column.is_text else evidence.reason("codes")


def is_invented(column: Profile) -> bool:
    """By its own cells alone."""
    return bool(column.coded.distinct) and (
        Evidence(column).scores.names > 0 or infer_kind(column, None, None)[0] in INVENTED
    )


def _are_short_codes(column: Profile) -> bool:
    return 2 * column.texts.str.strip_chars().str.contains(r"^[\w.-]*\d[\w.-]*$").sum() > len(column.texts)


def _invented(column: Profile) -> Kind:
    if column.shape:
        return "text" if column.shape.style else "identifier"
    is_coded = not column.is_text or column.header.is_key or column.header.is_code or column.is_secret
    if is_coded or column.texts.str.contains(r"^[-+()\d .]+$").all():
        return "identifier"
    return "text" if column.are_words or 2 * column.texts.str.contains(" ").sum() > len(column.texts) else "identifier"


def _is_prose(column: Profile) -> bool:
    return column.texts.str.count_matches(" ").to_numpy().mean() >= SENTENCE or column.header.has(TEXT_WORDS)


def _common_share(column: Profile, people: Ints | None) -> float:
    codes = column.coded.codes.astype(np.int64)
    counts = column.coded.counts
    holders = counts if people is None else np.bincount(np.unique(people * len(counts) + codes) % len(counts))
    least = PEOPLE_AMONG_MANY if column.coded.distinct > MANY_SINGLES else FEWEST_PEOPLE
    is_common = holders >= min(least, holders[1:].sum() / 2)  # of a few people, the fit counts them again
    return float(counts[1:][is_common[1:]].sum() / max(counts[1:].sum(), 1))


def plain_labels(cells: pl.Series) -> list[str]:
    """The common and harmless texts of a column whose other cells must be invented, as stock answers are."""
    texts = cells.drop_nulls().str.strip_chars()
    counts = texts.alias("text").value_counts().sort("count", "text", descending=True).head(MOST_PLAIN_LABELS)
    whole = Profile(texts)
    is_free = not (whole.shape or whole.header.is_key or whole.header.names_people) and _is_free_text(whole)
    least = FEWEST_GROUPS if is_free else max(COMMON_LABEL * len(texts), FEWEST_GROUPS)
    common = counts.filter(pl.col("count") >= least)["text"]
    is_nobody = common.str.to_lowercase().is_in(NOBODY) | common.str.contains(r"^(0+|9+|[xX-]+)$")
    is_plain = is_nobody | pl.Series(~personal_labels(common, whole.header))
    if is_free:
        is_plain &= common.str.contains(PHRASE) & pl.Series(~hold_given_names(common))
        return common.filter(is_nobody | is_plain).to_list()
    if whole.shape is FULL_NAMES:  # a busy person's name is common too
        return common.filter(is_nobody | (is_plain & common.str.contains(r"^\p{Lu}\S*( \p{Ll}\S*)+$"))).to_list()
    rest = Profile(texts.filter(~texts.is_in(common.implode())))
    if is_nobody.any() and rest.coded.distinct >= FEWEST_GROUPS and rest.looks_issued:
        return common.filter(is_nobody).to_list()
    if common.is_empty() or rest.coded.distinct < FEWEST_GROUPS or _common_share(rest, None) >= LEAST_COMMON:
        return []
    if 2 * rest.texts.str.contains(r"[\d@]").sum() < len(rest.texts) or (rest.shape and rest.shape.style):
        return common.to_list() if is_nobody.all() and rest.shape else []
    return common.to_list() if (is_nobody | (is_plain & common.str.contains(WORDS))).all() else []


def _is_free_text(column: Profile) -> bool:
    """Prose, or phrases of which most are rare. Either would be replaced by filler."""
    if column.coded.distinct < FEWEST_GROUPS or 2 * column.texts.str.contains(" ").sum() <= len(column.texts):
        return False
    return infer_kind(column, None, None)[0] == "text" and not Evidence(column).scores.names > 0


def is_plainly_personal(values: pl.Series) -> bool:
    """Whether a column that is invented afresh holds keys or names, and so nothing that an analysis would miss."""
    column = Profile(values)
    header = column.header
    if header.is_key or header.names_people or not values.count() or column.shape or column.is_opaque:
        return True
    if header.noun in POSTCODE_WORDS:
        return False
    is_name = header.has(NAME_WORDS - {"name", "street"}) and not header.names_no_people
    return not column.is_text or is_name or column.is_secret or (column.is_unique and column.is_code)
