"""What the names of tables and columns say about keys and links."""

from tabtwin.schema import headers
from tabtwin.schema.headers import Header, words_of

PLAIN_WORDS = headers.KEY_WORDS | headers.NUMBERING_WORDS | {"code", "fk", "tbl", "dim", "info", "data", "table"}
ABOVE_WORDS = headers.word_set("boss manager supervisor parent reports reply answers root thread predecessor mentor")
IRREGULAR = {"people": "person", "children": "child", "staff": "staff"}


def singular(word: str) -> str:
    if word in IRREGULAR or word.endswith(("ss", "us")):
        return IRREGULAR.get(word, word)
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "xes", "ches", "shes")) else word.removesuffix("s")


def nouns(name: str) -> list[str]:
    """The words that say what a table or a column is of."""
    return [singular(word) for word in words_of(name) if word not in PLAIN_WORDS]


def is_named_as_key(name: str) -> bool:
    header = Header(name)
    return header.is_key or name.lower().endswith("id") or "code" in header.words


def names_table(column: str, table: str) -> bool:
    """As `customer`, `customer_id` and `billing_customer_no` name `customers`."""
    own = "".join(nouns(column))
    noun = "".join(nouns(table))
    return bool(noun) and (own in (noun, f"{noun}id") or (is_named_as_key(column) and own.endswith(noun)))


def is_of_people(table: str) -> bool:
    return not headers.PEOPLE_WORDS.isdisjoint(nouns(table)[-1:])


def is_of_staff(name: str) -> bool:
    return not (headers.STAFF_WORDS | {"employee"}).isdisjoint(nouns(name))
