"""Telling a table of named things, such as statuses or products, from one that may be people. A doubt means people."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Bools
from tabtwin.dataset.naming import is_of_people, is_of_staff, is_of_things, nouns
from tabtwin.schema import headers
from tabtwin.schema.headers import Header
from tabtwin.schema.known_names import all_names, common_names, english_words
from tabtwin.schema.person_search import find_keys
from tabtwin.schema.personal_data import personal_shape
from tabtwin.schema.personal_labels import personal_labels
from tabtwin.schema.resolve import resolve
from tabtwin.schema.spec import INVENTED, LABELS, Person, Schema, TableSchema
from tabtwin.schema.tokens import is_opaque
from tabtwin.tables.table import Table

PERSONAL_WORDS = headers.BIRTH_WORDS | headers.SEX_WORDS | {"email", "phone", "surname", "password"}
# A word in one case or capitalised, or a short number with its unit. A token mixes cases, or letters and digits.
WORD = r"(\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\p{Lu}+|[A-Z]?[0-9]{1,3}[A-Za-z]{0,2})"
PLAIN_WORDS = rf"^\(?{WORD}([ _/&,.:'\u2019()+%-]+{WORD})*[.)+%]?$"
LONGEST_LABEL = 60
LONGEST_WORD = 20
SHORTEST_LOGIN = 5
LONGEST_NAME = 4  # words
EXAMINED_LABELS = 300
JOINED_COPIES = 30  # of each label, as a join with the rows that point at it would have


def may_be_people(name: str, frame: pl.DataFrame) -> bool:
    return are_people(name, frame) or any(_is_personal(values, is_of_things(name)) for values in frame)


def are_people(name: str, frame: pl.DataFrame) -> bool:
    """By a sign that things hardly have, where their names may well look like people's."""
    if is_of_people(name) or (not is_of_things(name) and (is_of_staff(name) or "address" in nouns(name))):
        return True
    for values in frame:
        header = Header(values.name)
        is_first_name = "first" in header.words and not values.dtype.is_temporal()
        if is_first_name or header.has(PERSONAL_WORDS) or (values.n_unique() > 1 and personal_shape(values)):
            return True
    return False


def _is_personal(values: pl.Series, is_of_a_thing: bool) -> bool:
    header = Header(values.name)
    if "address" in header.words or personal_shape(values):
        return True
    if values.dtype != pl.String or (header.names_no_people and not names_rows(values)):  # as a colour, Brown
        return False
    # Whatever its header says, the column that names the rows may name people.
    labels = values.drop_nulls().unique(maintain_order=True).head(EXAMINED_LABELS).alias("")
    labels = labels.filter(~is_opaque(labels))  # a UUID is invented, and is no sign of people
    is_name = personal_labels(labels, Header(""))
    if not is_of_a_thing:
        is_name |= np.array(list(map(_may_be_a_name, labels)), bool)
    return bool((is_name.any() and is_name.mean() >= 0.5) or (not is_of_a_thing and personal_shape(labels)))


def _may_be_a_name(text: str) -> bool:
    """Over all languages, many a plain word is somebody's name, so there it must be written as one."""
    words = [word.casefold() for word in re.findall(r"[^\W\d_]{2,}", text[:LONGEST_LABEL])]
    if not 0 < len(words) <= LONGEST_NAME:
        return False
    common = common_names()
    is_login = len(words[-1]) >= SHORTEST_LOGIN and words[-1][1:] in common.family  # as jsmith
    if (
        words[-1] in common.family
        or not common.given.isdisjoint(words)
        or (is_login and words[-1] not in english_words())
    ):
        return True
    if text.islower() or not english_words().isdisjoint(words):
        return False
    is_caseless = text.lower() == text.upper()  # such a script shows no name by its capitals
    return is_caseless or (len(words) > 1 and (text.istitle() or text.isupper())) or words[0] in all_names().given


def plain_labels(values: pl.Series) -> Bools:
    """Which cells are a few plain words that name nobody."""
    texts = values.fill_null("").str.strip_chars()
    is_plain = texts.str.contains(PLAIN_WORDS) & texts.str.contains(r"\p{L}")
    is_plain &= (texts.str.len_chars() <= LONGEST_LABEL) & ~texts.str.contains(f"[A-Za-z]{{{LONGEST_WORD + 1}}}")
    return np.asarray(is_plain.to_numpy() & ~personal_labels(texts, Header("")))


def label_columns(table: Table, declared: TableSchema) -> list[str]:
    """The columns that a joined table would have as labels. There are none unless one of them names the rows."""
    keys = {*(declared.key or []), *(column for link in declared.links or [] for column in link.columns)}
    barred = {
        column
        for column, own in declared.own.columns.items()
        if own.kind == "drop" or own.format or (own.kind in INVENTED and own.is_owners_word)
    }
    texts = [
        values
        for values in table.frame
        if values.name not in keys | barred and _is_open_text(table, values.name) and not Header(values.name).is_key
    ]
    texts = [values for values in texts if plain_labels(values).sum() > values.count() / 2]
    if not any(map(names_rows, texts)):
        return []
    texts = [values for values in texts if _is_label_when_joined(table, values)]
    return [values.name for values in texts] if any(map(names_rows, texts)) else []


def names_rows(values: pl.Series) -> bool:
    return values.drop_nulls().n_unique() > len(values) / 2


def _is_open_text(table: Table, name: str) -> bool:
    """A type that lists its labels would lose the rare ones."""
    column = table.layout[name]
    is_listed = column.dtype.name != "String" or bool(column.pandas and column.pandas.categorical)
    return table.frame[name].dtype == pl.String and not is_listed


def _is_label_when_joined(table: Table, values: pl.Series) -> bool:
    joined = table.with_rows(pl.concat([values] * JOINED_COPIES).to_frame())
    joined = replace(joined, layout=replace(joined.layout, definition=None))  # where it would be unique no longer
    column = resolve(joined, Schema(person=Person()), search=find_keys, quiet=True)[1].columns.get(values.name)
    return column is not None and column.kind in LABELS
