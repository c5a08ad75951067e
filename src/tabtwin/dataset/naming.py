"""What the names of tables and columns say about keys and links."""

import functools

from tabtwin.schema import headers
from tabtwin.schema.headers import Header, words_of

PLAIN_WORDS = headers.KEY_WORDS | headers.NUMBERING_WORDS | {"code", "fk", "tbl", "dim", "info", "data", "table"}
ABOVE_WORDS = headers.word_set("boss manager supervisor parent reports reply answers root thread predecessor mentor")
IRREGULAR = {"people": "person", "children": "child", "staff": "staff"}
CACHED_NAMES = 4_096


def singular(word: str) -> str:
    if word in IRREGULAR or word.endswith(("ss", "us")):
        return IRREGULAR.get(word, word)
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "ches", "shes")) else word.removesuffix("s")


def nouns(name: str) -> list[str]:
    """The words that say what a table or a column is of."""
    return [singular(word) for word in words_of(name) if word not in PLAIN_WORDS]


def squashed(name: str) -> str:
    """Equal for SubCatCode and subcat_code."""
    return "".join(filter(str.isalnum, name.casefold()))


def is_named_as_key(name: str) -> bool:
    header = Header(name)
    return header.is_key or name.lower().endswith("id") or "code" in header.words


def is_named_as_id(name: str) -> bool:
    """Not so `order_number`, which may count a customer's orders."""
    return is_named_as_key(name) and headers.NUMBERING_WORDS.isdisjoint(words_of(name))


def names_a_row(column: str) -> bool:
    """As an ID does, or as `post_author` and `comment_parent` do."""
    return is_named_as_id(column) or names_somebody(column) or not ABOVE_WORDS.isdisjoint(words_of(column)[-1:])


def names_somebody(column: str) -> bool:
    return not (headers.PEOPLE_WORDS | headers.STAFF_WORDS | {"by"}).isdisjoint(
        [word for word in words_of(column) if word not in PLAIN_WORDS][-1:]
    )


@functools.lru_cache(maxsize=CACHED_NAMES)
def table_noun(table: str) -> str:
    return "".join(nouns(table))


@functools.lru_cache(maxsize=CACHED_NAMES)
def named_nouns(column: str) -> frozenset[str]:
    """The nouns of the tables that a column would name."""
    own = "".join(nouns(column))
    endings = {own[start:] for start in range(len(own))} if is_named_as_key(column) else set()
    return frozenset({own, own.removesuffix("id"), *endings} - {""})


def names_table(column: str, table: str) -> bool:
    """As `customer`, `customer_id` and `billing_customer_no` name `customers`."""
    return table_noun(table) in named_nouns(column)


def is_of_people(table: str) -> bool:
    return not headers.PEOPLE_WORDS.isdisjoint(nouns(table)[-1:])


def is_of_things(table: str) -> bool:
    return not (headers.THING_WORDS | headers.PLACE_WORDS).isdisjoint(nouns(table)[-1:])


def is_of_staff(name: str) -> bool:
    return not (headers.STAFF_WORDS | {"employee"}).isdisjoint(nouns(name))
