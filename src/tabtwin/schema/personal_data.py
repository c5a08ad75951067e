"""Values that are shaped like personal data, under any header."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from tabtwin.notations.spelling import MISSING_WORDS
from tabtwin.schema.headers import NAME_WORDS, PART_OF_NAME_WORDS, PLACE_WORDS, Header
from tabtwin.schema.known_names import all_names, common_names

NOBODY = [*MISSING_WORDS, "unknown", "anonymous", "anon", "guest", "missing", "not given", "-1"]
FEWEST_USER_NAMES = 8
EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"
IBAN = r"(?i:[A-Z]{2}\d\d ?[A-Z\d]{4}( ?\d){3}( ?[A-Z\d]){4,23})"
EXAMINED_VALUES = 300
SHORTEST_CARD = 10**12
FEWEST_WORDS = 11  # fewer single words are taken for ordinary labels, though Brown, May and Rose are names too
TITLES = {"mr", "mrs", "ms", "miss", "dr", "prof", "sir", "herr", "frau", "jr", "sr", "md", "phd", "dds", "dvm"}
FIRM_WORDS = frozenset(
    [
        "inc",
        "ltd",
        "llc",
        "plc",
        "gmbh",
        "corp",
        "corporation",
        "company",
        "group",
        "airlines",
        "airways",
        "services",
        "systems",
        "university",
        "hospital",
    ]
)
STREET = (
    r"(?i)^\d+\w?,? .*\b(street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|court|ct|close|place|boulevard|blvd|rue)\b"
    r"|(?i)(stra(ss|ß)e|str\.|weg|gasse|platz|straat|laan|gatan|vej) \d+|(?i)\b(apt\.?|suite|flat) \d+"
)
ASIDE = r" [(<][\w.@-]+[)>]$"  # such as a login after a name
NameStyle = Literal["name", "first_name", "last_name", "street_address", "user_name"]


@dataclass(frozen=True)
class PersonalShape:
    """A kind of personal data. One with a `style` is replaced by invented words, the others by identifiers."""

    title: str
    style: NameStyle | None = None
    is_shared: bool = False  # many people have the same value


FULL_NAMES = PersonalShape("people's names", "name")
GIVEN_NAMES = PersonalShape("given names", "first_name", is_shared=True)
FAMILY_NAMES = PersonalShape("family names", "last_name", is_shared=True)
ADDRESSES = PersonalShape("street addresses", "street_address")
USER_NAMES = PersonalShape("user names", "user_name")


def _matches(pattern: str) -> Callable[[str], bool]:
    compiled = re.compile(pattern)
    return lambda text: compiled.fullmatch(text) is not None


def is_card_number(text: str) -> bool:
    """13 to 19 digits that pass Luhn's check."""
    digits = re.sub("[ -]", "", text)
    return re.fullmatch("[2-6][0-9]{12,18}", digits) is not None and luhn_sum(digits) % 10 == 0


def luhn_sum(digits: str) -> int:
    doubled = [int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits))]
    return sum(value - 9 * (value > 9) for value in doubled)


def _is_phone_number(text: str) -> bool:
    """Digits with a country code, a leading zero, brackets or the usual groups. A bare number could be anything."""
    number = re.sub(r" ?(x|ext\.?) ?\d+$", "", text)
    if not re.fullmatch(r"\+?[\d ()./-]+", number) or not 7 <= len(re.sub(r"\D", "", number)) <= 15:
        return False
    if re.match(r"(\d\d?([-./])\d\d?\2\d\d|\d{4}([-./])\d\d?\3\d\d?\b)", number):  # a date
        return False
    return (
        re.fullmatch(r"\+\d.*|.*\(\d+\).*|0\d{1,4}[ /-][\d /-]{6,}|(\d{1,3}[ .-])?\d{3}[ .-]\d{3,4}[ .-]\d{4}", number)
        is not None
    )


_OCTET = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
# Each shape, its test, and the share of the distinct values that must pass. A check digit passes one in ten by chance.
PATTERNS: list[tuple[PersonalShape, Callable[[str], bool], float]] = [
    (PersonalShape("e-mail addresses"), lambda text: re.search(r"[^@\s]@[^@\s]+\.[^\W\d]", text) is not None, 0.2),
    (PersonalShape("social security numbers"), _matches(r"\d{3}[- ]\d\d[- ]\d{4}"), 0.5),
    (PersonalShape("card numbers"), is_card_number, 0.7),
    (PersonalShape("card numbers"), _matches(r"([\d*xX]{4}[ -]){3}\d{4}"), 0.5),
    (PersonalShape("bank account numbers"), _matches(IBAN), 0.5),
    (PersonalShape("IP addresses"), _matches(rf"[1-9]\d{{1,2}}(\.{_OCTET}){{3}}(:\d+)?"), 0.5),
    (
        PersonalShape("network addresses"),
        _matches(r"(?i)([\da-f]{0,4}:){3,7}[\da-f]{1,4}|([\da-f]{2}-){5}[\da-f]{2}"),
        0.5,
    ),
    (PersonalShape("phone numbers"), _is_phone_number, 0.5),
    (PersonalShape("national insurance numbers"), _matches(r"(?i)[A-Z]{2}( ?\d\d){3} ?[A-D]"), 0.9),
]


def personal_shape(values: pl.Series) -> PersonalShape | None:
    """The kind of personal data that a column holds, if any."""
    if values.dtype != pl.String and not (values.dtype.is_integer() and (values >= SHORTEST_CARD).any()):
        return None
    distinct = values.drop_nulls().unique().sort()
    examined = distinct.gather_every(len(distinct) // EXAMINED_VALUES + 1).cast(pl.String).str.strip_chars()
    texts: list[str] = examined.str.slice(0, 200).to_list()
    if not texts:
        return None
    header = Header(values.name)
    for shape, is_one, least in PATTERNS:
        # Product and version numbers have groups of digits too.
        doubted = header.names_no_people and shape.title != "e-mail addresses" and not header.has(_CONTACT_WORDS)
        if not doubted and sum(map(is_one, texts)) >= max(least * len(texts), min(len(distinct), 2)):
            return None if _has_common_others(values, is_one) else shape
    if values.dtype != pl.String:
        return None
    if len(texts) >= FEWEST_WORDS and examined.str.contains(STREET).sum() > 0.4 * len(texts):
        return None if _has_common_others(values, lambda text: bool(re.search(r"\d", text))) else ADDRESSES
    if _are_user_names(texts, header):
        return USER_NAMES
    found = _name_shape(texts, header)
    is_mixed = found is FULL_NAMES and not _is_named_for_names(header) and _has_common_others(values, _has_given_name)
    return None if is_mixed else found


def _has_given_name(text: str) -> bool:
    words = name_words(re.sub(ASIDE, "", text)) or []
    is_one_word = len(words) == 1 and not text.isascii()  # scripts without spaces
    return is_one_word or not all_names().given.isdisjoint(words) or any(len(word) == 1 for word in words)


_CONTACT_WORDS = frozenset({"phone", "tel", "mobile", "ip", "card", "iban", "account", "ssn"})


def name_words(text: str) -> list[str] | None:
    """The words of a text that could be a person's name, without titles; None for any other text."""
    words = [word for word in re.split(r"[\s,._]+", text.casefold()) if word and word not in TITLES]
    is_sentence = len(words) > 3 and text[1:].islower()
    if (
        1 <= len(words) <= 5
        and not is_sentence
        and all(re.fullmatch(r"[^\W\d_]+([-'\u2019][^\W\d_]+)*", word) for word in words)
    ):
        return words
    return None


def _name_shape(texts: list[str], header: Header) -> PersonalShape | None:
    names = [words for text in texts if (words := name_words(re.sub(ASIDE, "", text)))]
    if len(names) < max(0.8 * len(texts), 3):
        return None
    if sum(not FIRM_WORDS.isdisjoint(words) for words in names) > len(names) / 2:
        return None
    several = [words for words in names if len(words) > 1]
    are_full = len(several) > len(names) / 2
    is_sure = header.has(PART_OF_NAME_WORDS | {"surname"}) and header.has(NAME_WORDS)
    if not (are_full or is_sure) and len(names) < FEWEST_WORDS:
        return None
    if _is_named_for_names(header) and (is_sure or len(names) >= FEWEST_WORDS):
        return FULL_NAMES if are_full else GIVEN_NAMES if header.has(_GIVEN_WORDS) else FAMILY_NAMES
    # Counties, towns and makes are often named after people, and so are some hospitals and schools.
    if header.noun in PLACE_WORDS or (header.names_no_people and not are_full):
        return None
    given = all_names().given
    family = all_names().family
    if are_full:
        with_given = [words for words in several if not given.isdisjoint(words)]
        with_both = [words for words in with_given if sum(word in given or word in family for word in words) > 1]
        with_initial = [words for words in several if min(map(len, words)) == 1 and not family.isdisjoint(words)]
        varied = min(len({words[end] for words in several}) for end in (0, -1)) >= min(len(several) / 2, 5)
        least_given = 0.75 if header.names_no_people else 0.6
        common = len(with_given) > least_given * len(several) or len(with_both + with_initial) > 0.5 * len(several)
        return FULL_NAMES if varied and common else None
    return _single_word_shape([words[0] for words in names], given, family)


def _single_word_shape(words: list[str], given: frozenset[str], family: frozenset[str]) -> PersonalShape | None:
    # Scripts without spaces write the family name first, in one or two characters.
    joined = [word for word in words if re.fullmatch(r"[\u3040-\u9fff\uac00-\ud7af]{2,5}", word)]
    if sum(word[:1] in family or word[:2] in family for word in joined) > 0.7 * len(words):
        return FULL_NAMES
    # Among so many names, most short codes are one.
    known = [word for word in words if len(word) > 2 and (word in given or word in family)]
    if len(known) <= 0.7 * len(words):
        return None
    mostly_given = sum(word in given for word in known) > sum(word in family for word in known)
    return GIVEN_NAMES if mostly_given else FAMILY_NAMES


_GIVEN_WORDS = frozenset({"first", "given", "firstname", "fname", "forename", "vorname", "prenom", "voornaam"})


def _is_named_for_names(header: Header) -> bool:
    if header.names_no_people or header.noun == "subject":  # which may be a school's
        return False
    if header.names_people:
        return True
    # A bare `name` may be a product's, so there the values decide.
    specific = NAME_WORDS - {"name", "street", "address", "email"}
    return header.has(specific) or ("name" in header.words and header.has(PART_OF_NAME_WORDS))


def _are_user_names(texts: list[str], header: Header) -> bool:
    """Single words that are made from names, such as paul63, jsmith or smith.john."""
    words = [text for text in texts if re.fullmatch(r"@?[a-z][a-z._-]{2,}\d{0,4}", text)]
    if len(words) < max(0.8 * len(texts), FEWEST_USER_NAMES) or header.names_no_people:
        return False
    return sum(map(_is_made_from_name, words)) > 0.6 * len(texts)


def _is_made_from_name(word: str) -> bool:
    names = common_names()
    letters = re.sub("[^a-z]", "", word)
    if word[-1].isdigit() and (letters in names.given or letters in names.family):
        return True
    if len(letters) > 4 and letters[1:] in names.family:
        return True
    halves = [(letters[:cut], letters[cut:]) for cut in range(3, len(letters) - 2)]
    pairs = [*halves, *((second, first) for first, second in halves)]
    return any(given in names.given and family in names.family for given, family in pairs)


def _has_common_others(values: pl.Series, is_one: Callable[[str], bool]) -> bool:
    """Whether many rows have ordinary labels, as "Store pickup" among addresses. The column is then a category."""
    texts = values.drop_nulls().cast(pl.String).str.strip_chars().alias("text")
    counts = texts.filter(~texts.str.to_lowercase().is_in(NOBODY)).value_counts()
    common = counts.filter(pl.col("count") > max(len(texts) / 50, 5))
    return bool(sum(count for text, count in common.rows() if not is_one(text)) > 0.5 * len(texts))
