"""Phone numbers, postcodes, streets and towns that are valid in their row's country."""

import contextlib
import functools
import hashlib
import itertools
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from tabtwin.applications.drawn import Cells, Drawn, where_filled
from tabtwin.dataset.along_links import cells_at_rows
from tabtwin.dataset.resolving import Dataset
from tabtwin.schema.headers import POSTCODE_WORDS, Header, word_set
from tabtwin.schema.personal_data import ADDRESSES, personal_shape

PHONE_WORDS = word_set("phone telephone tel mobile cell fax")
TOWN_WORDS = word_set("city town")
PROBED_VALUES = 40
FEWEST_VALUES = 100  # in a country's pool
MOST_VALUES = 20_000
TRIES = 4  # for each of those
MOST_COUNTRIES = 60
Maker = Callable[[random.Random], str | None]


@dataclass(frozen=True, kw_only=True)
class Country:
    """The column that tells it, at the end of a path of links."""

    path: list[str]
    column: str

    def codes(self, table: str, drawn: Drawn) -> pl.Series:
        cells = drawn.cells(drawn.structure.end_of(table, self.path), self.column)
        return cells_at_rows(_country_codes(cells), drawn.follow(table, self.path))


@dataclass(frozen=True, kw_only=True)
class Localised:
    form: Literal["localised"] = "localised"
    column: str
    country: Country | None
    pools: dict[str, list[str]]  # by a country's code; under "" for a row that names none
    keeps_valid: bool = False  # the column holds postcodes as labels, of which common ones may stay

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def text(self) -> str:
        return f"{self.column} is valid in its country"

    def filled(self, table: str, drawn: Drawn) -> Cells:
        numbers = drawn.value_numbers(table, self.column)
        codes = (
            self.country.codes(table, drawn).fill_null("")
            if self.country
            else pl.Series([""] * len(numbers), dtype=pl.String)
        )
        old = drawn.cells(table, self.column)
        new = old.clear(len(old))
        for code, pool in self.pools.items():
            rows = (codes == code).arg_true()
            if self.keeps_valid:
                rows = rows.filter(
                    pl.Series([not _is_postcode(code, cell) for cell in old.gather(rows)], dtype=pl.Boolean)
                )
            places = (
                np.unique(numbers[rows], return_inverse=True)[1] + drawn.before.get(table, 0) + drawn.seed % len(pool)
            )
            new.scatter(rows, pl.Series(pool).gather(places % len(pool)))
        return {self.column: where_filled(old, new)}


@functools.cache
def _countries() -> dict[str, str]:
    from faker.providers.date_time import Provider

    return {
        name.casefold(): one.alpha_2_code
        for one in Provider.countries
        for name in (one.name, one.alpha_2_code, one.alpha_3_code)
    } | {"uk": "GB"}


def _country_codes(cells: pl.Series) -> pl.Series:
    texts = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
    return texts.replace_strict(_countries(), default=None, return_dtype=pl.String)


def _find_country(real: Dataset, name: str, unknown: list[str]) -> Country | None:
    """In the row itself, or in a parent whose labels the twin keeps."""
    structure = real.structure
    paths = [[], *([edge.name] for edge in structure.nodes[name].edges if edge.role in ("owner", "choice"))]
    for path in paths:
        end = structure.end_of(name, path)
        for cells in real.tables[end].frame.select(pl.col(pl.String)):
            is_named = "country" in Header(f"{end} {cells.name}").words or "countries" in Header(end).words
            is_kept = cells.name not in real.schemas[end].own.named("drop") and (path or cells.name not in unknown)
            is_invented = cells.name in structure.nodes[end].primary_key and not structure.nodes[end].public
            if is_named and is_kept and not is_invented and 2 * _country_codes(cells).count() > cells.count() > 0:
                return Country(path=path, column=cells.name)
    return None


def find_localised(real: Dataset, name: str, frame: pl.DataFrame, invented: list[str]) -> Iterator[Localised]:
    """Of the invented columns and of postcodes, those whose real values are valid too."""
    kinds = {
        cells.name: kind
        for cells in frame.select(pl.col(pl.String))
        if (cells.name in invented or Header(cells.name).has(POSTCODE_WORDS)) and (kind := _kind(cells))
    }
    country = _find_country(real, name, invented) if kinds else None
    codes = country.codes(name, Drawn.of_real(real)).fill_null("") if country else pl.Series([""] * frame.height)
    counts = Counter(codes).most_common(MOST_COUNTRIES)
    for column, kind in kinds.items():
        cells = frame[column]
        # A seed that others could guess would show the real values: they are the ones missing from a pool.
        chance = random.Random(hashlib.sha256("\n".join(cells.drop_nulls().unique().sort()).encode()).digest())
        taken = set(cells.str.to_lowercase())
        pools = {}
        for code, count in counts:
            own = cells.filter((codes == code) & (cells != "")).unique().sort()
            if len(own) and (maker := kind(code, own.gather_every(len(own) // PROBED_VALUES + 1).to_list())):
                size = min(max(2 * count, FEWEST_VALUES), MOST_VALUES)
                made = (maker(chance) for _ in range(TRIES * size))
                fresh = (text for text in made if text and text.lower() not in taken)
                pools[code] = list(dict.fromkeys(itertools.islice(fresh, size)))
        if pools := {code: pool for code, pool in pools.items() if pool}:
            yield Localised(column=column, country=country, pools=pools, keeps_valid=column not in invented)


def _kind(cells: pl.Series) -> Callable[[str, list[str]], Maker | None] | None:
    header = Header(cells.name)
    shape = personal_shape(cells)
    if header.has(POSTCODE_WORDS):
        return _postcodes
    if header.has(PHONE_WORDS) or (shape and shape.title == "phone numbers"):
        return _phones
    if shape is ADDRESSES or "street" in header.words:
        return functools.partial(_faked, "street_address")
    return functools.partial(_faked, "city") if header.has(TOWN_WORDS) else None


def _with_new_digits(text: str, chance: random.Random, kept: int = 0) -> str:
    return text[:kept] + re.sub(r"\d", lambda _: str(chance.randrange(10)), text[kept:])


def _phones(code: str, real: list[str]) -> Maker | None:
    """With the first digits of the library's own example, so that they tell nothing of the real numbers."""
    import phonenumbers

    def parsed(text: str) -> phonenumbers.PhoneNumber | None:
        with contextlib.suppress(phonenumbers.NumberParseException):
            return number if phonenumbers.is_valid_number(number := phonenumbers.parse(text, code or None)) else None
        return None

    numbers = {text: number for text in real if (number := parsed(text))}
    if 2 * len(numbers) <= len(real):
        return None
    region = code or Counter(map(phonenumbers.region_code_for_number, numbers.values())).most_common(1)[0][0] or ""
    kind = Counter(map(phonenumbers.number_type, numbers.values())).most_common(1)[0][0]
    example = phonenumbers.example_number_for_type(region, kind) or phonenumbers.example_number(region)
    if example is None:
        return None
    styles = phonenumbers.PhoneNumberFormat

    def spelled(number: phonenumbers.PhoneNumber, style: int, *, is_bare: bool) -> str:
        text = phonenumbers.format_number(number, style)
        return re.sub(r"\D", "", text) if is_bare else text

    ways = itertools.product([styles.E164, styles.INTERNATIONAL, styles.NATIONAL], [False, True])
    style, is_bare = max(
        ways, key=lambda way: sum(spelled(one, way[0], is_bare=way[1]) == text for text, one in numbers.items())
    )
    whole = phonenumbers.format_number(example, styles.E164)

    def made(chance: random.Random) -> str | None:
        number = parsed(_with_new_digits(whole, chance, kept=len(f"+{example.country_code}") + 3))
        return spelled(number, style, is_bare=is_bare) if number else None

    return made


@functools.cache
def _postcode_rules(code: str) -> tuple[list[re.Pattern[str]], list[str]]:
    """A country's patterns, and some examples."""
    import i18naddress

    with contextlib.suppress(ValueError):
        rules = i18naddress.get_validation_rules({"country_code": code})
        return rules.postal_code_matchers, rules.postal_code_examples
    return [], []


def _is_postcode(code: str, text: str | None) -> bool:
    return all(pattern.match(text or "") for pattern in _postcode_rules(code)[0])


def _postcodes(code: str, real: list[str]) -> Maker | None:
    examples = _postcode_rules(code)[1] if code else []
    if not examples or 2 * sum(_is_postcode(code, text) for text in real) <= len(real):
        return None
    shapes = set(map(_shape, real))
    examples = [one for one in examples if _shape(one) in shapes] or examples
    return lambda chance: (
        text if _is_postcode(code, text := _with_new_digits(chance.choice(examples), chance)) else None
    )


def _shape(text: str) -> str:
    return re.sub(r"\d", "9", re.sub(r"[^\W\d]", "A", text))


def _faked(what: str, code: str, real: list[str]) -> Maker | None:
    from faker import Faker
    from faker.config import AVAILABLE_LOCALES
    from faker.providers import address
    from faker.utils.loading import list_module

    locales = sorted(one for one in list_module(address) if one in AVAILABLE_LOCALES and one.endswith(f"_{code}"))
    if not locales:
        return None
    faker = Faker(min(locales, key=lambda one: not one.startswith((code.lower(), "en"))), use_weighting=False)

    def made(chance: random.Random) -> str:
        faker.seed_instance(chance.getrandbits(128))
        return " ".join(getattr(faker, what)().split())

    return made
