"""Invented values that fit their row: a given name that suits the sex, an address that is made from the name."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.codecs import LabelCodec, NumberCodec
from tabtwin.columns.filler import SexColumn
from tabtwin.columns.serials import Serials
from tabtwin.schema.headers import SEX_WORDS, Header
from tabtwin.schema.known_names import LARGE_LOCALES, given_names_by_sex
from tabtwin.schema.personal_data import EMAIL

FEMALE_WORDS = ["f", "w", "female", "woman", "women", "girl", "weiblich", "femme", "mujer", "mrs", "ms", "miss"]
MALE_WORDS = ["m", "male", "man", "men", "boy", "männlich", "homme", "hombre", "mr"]
MOST_LABELS = 8
FEWEST_NAMES = 5  # of known sex, under one label
LEAST_AGREEING = 0.85
EXAMINED_ROWS = 1_000
LEAST_MATCHING = 0.4  # of the real values, that must be made from the row's name in one of the ways below
TITLE = r"(?i)^(mr|mrs|ms|miss|dr|prof)\.? "
# G and F stand for the given and the family name, and g and f for their initials.
PATTERNS = ["G.F", "G_F", "G-F", "GF", "gF", "g.F", "g_F", "F.G", "F_G", "FG", "Fg", "F.g", "Gf", "G.f"]
FULL_NAMES = ["G F", "F, G", "F G"]
DOMAIN = "@example.org"  # reserved, so no address there is anyone's


def given_and_family(names: pl.Series) -> tuple[pl.Series, pl.Series]:
    ordered = names.str.replace(r"^([^,]+),\s*(.+)$", "${2} ${1}").str.replace(TITLE, "")
    return ordered.str.extract(r"^\s*(\S+)"), ordered.str.extract(r"(\S+)\s*$")


def find_sex_column(
    codecs: Mapping[str, LabelCodec | NumberCodec], rows: pl.DataFrame | None, name: str
) -> SexColumn | None:
    """By the sex of the real names in `rows`, or else by the labels' words."""
    named_first = sorted(codecs.items(), key=lambda pair: not Header(pair[0]).has(SEX_WORDS))
    found = []
    if rows is not None:
        rows = rows.head(EXAMINED_ROWS)
        given = given_and_family(rows[name])[0].str.to_titlecase()
        by_sex = [given.is_in(own).fill_null(False).to_numpy() for own in given_names_by_sex(LARGE_LOCALES).values()]
        few = [(source, codec) for source, codec in named_first if rows[source].n_unique() <= MOST_LABELS]
        found = [_by_names(source, codec.encode(rows[source]), *by_sex) for source, codec in few]
    found += [_by_words(source, codec) for source, codec in named_first if isinstance(codec, LabelCodec)]
    return next((one for one in found if one.female and one.male), None)


def _by_names(source: str, codes: Floats, is_female: Bools, is_male: Bools) -> SexColumn:
    def mostly(is_so: Bools) -> list[float]:
        known = codes[(is_female | is_male) & (codes >= 0)]
        needed = {float(code): max(LEAST_AGREEING * (known == code).sum(), FEWEST_NAMES) for code in np.unique(known)}
        return [code for code, least in needed.items() if (codes[is_so] == code).sum() >= least]

    return SexColumn(source, mostly(is_female), mostly(is_male))


def _by_words(source: str, codec: LabelCodec) -> SexColumn:
    words = codec.series.cast(pl.String).str.strip_chars(" .").str.to_lowercase()
    is_sex = Header(source).has(SEX_WORDS) or words.is_in(FEMALE_WORDS + MALE_WORDS).all()
    return SexColumn(source, _codes(words.is_in(FEMALE_WORDS) & is_sex), _codes(words.is_in(MALE_WORDS)))


def _codes(chosen: pl.Series) -> list[float]:
    return [float(code) for code in chosen.arg_true()]


@dataclass(frozen=True)
class FromNames:
    """Made from the row's invented names. All but a full name end in a serial number that no real value has."""

    form: Literal["from_names"] = field(default="from_names", kw_only=True)
    sources: list[str]  # the given and the family name, or the full name
    pattern: str
    serials: Serials
    suffix: str = ""

    def make_from(self, names: list[pl.Series], rows: Ints, key: int) -> pl.Series:
        texts = _spelled(self.pattern, names).fill_null("user")
        if self.pattern in FULL_NAMES:
            return texts
        return texts + pl.Series(self.serials.at(rows, key)).cast(pl.String) + self.suffix

    def numbers_in(self, real: pl.Series) -> Ints:
        return _numbers_in(real)

    def widens(self, rows: int) -> bool:
        return False


def _numbers_in(real: pl.Series) -> Ints:
    return real.cast(pl.String).str.extract(r"([0-9]{1,18})(@|$)").cast(pl.Int64).drop_nulls().unique().to_numpy()


def _letters(names: pl.Series) -> pl.Series:
    return names.str.normalize("NFKD").str.to_lowercase().str.replace_all("[^a-z]", "")


def _spelled(pattern: str, names: list[pl.Series]) -> pl.Series:
    given, family = names if len(names) == 2 else given_and_family(names[0])
    if pattern not in FULL_NAMES:
        given = _letters(given)
        family = _letters(family)
    pieces = {"G": given, "F": family, "g": given.str.head(1), "f": family.str.head(1)}
    parts = [pl.col(sign) if sign in pieces else pl.lit(sign) for sign in pattern]
    return pl.DataFrame(pieces).select(pl.concat_str(parts)).to_series()


def fit_from_names(real: pl.Series, names: pl.DataFrame, rng: Rng, unseen: int) -> FromNames | None:
    """If the real values are made from some of the `names` columns."""
    rows = real.is_not_null().arg_true().head(EXAMINED_ROWS)
    texts = real.gather(rows).str.strip_chars()
    stems = texts.str.to_lowercase().str.replace("@.*", "").str.replace(r"[._-]?[0-9]+$", "")
    best = (LEAST_MATCHING * len(rows), [""], "")
    for sources in [*itertools.permutations(names.columns, 2), *zip(names.columns)]:
        columns = [names[source].gather(rows) for source in sources]
        if len(sources) == 1 and columns[0].str.contains(r"\S\s+\S").sum() < len(rows) / 2:
            continue
        counts = {pattern: int((_spelled(pattern, columns) == stems).sum()) for pattern in PATTERNS}
        if len(sources) == 2:
            counts |= {pattern: int((_spelled(pattern, columns) == texts).sum()) for pattern in FULL_NAMES}
        # People differ in how they make an address, so each way counts for the column, and the commonest is used.
        if sum(counts.values()) > best[0]:
            best = (sum(counts.values()), list(sources), max(counts, key=counts.__getitem__))
    if not best[2]:
        return None
    high = 10 ** len(str(30 * (len(real) + unseen)))
    serials = Serials.avoiding(_numbers_in(real), 1, high, rng, unseen=unseen)
    return FromNames(best[1], best[2], serials, DOMAIN if texts.str.contains(EMAIL).any() else "")
