"""How a column of dates or times is spelled as text."""

import itertools
import re
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from tabtwin.notations.units import find_year_span_spellings

_MONTH = r"[^\W\d_]{3,9}"
_CLOCK = r"\d{1,2}[:.]\d\d(?:[:.]\d\d(?:\.\d{1,9})?)?(?: ?[AaPp][Mm])?"
ZONE_NAME = r" (?:[A-Z]{1,3}[SD]?T|UTC)(?:[+-]\d\d?(?::?\d\d)?)?$"  # such as EST or GMT+2
_ZONE = rf" ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)|{ZONE_NAME}"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?P<long>[a-z]*)(?P<comma>,? )"
STAMP = re.compile(rf"(?:{_WEEKDAY})?(?P<day>.+?)(?:(?P<joiner>T|,? +| at )(?P<clock>{_CLOCK})(?P<zone>{_ZONE})?)?")
BARE_CLOCK = re.compile(r"\d{1,2}(?::\d\d(?::\d\d(?:\.\d{1,9})?)?|\.\d\d\.\d\d)(?: ?[AaPp][Mm])?")
# Each shape of day, with its readings. {0} and {1} stand for the separators that the text uses.
DAY_SHAPES = [
    (r"\d{4}([-/.])\d\d?([-/.])\d\d?", ["%Y{0}%m{1}%d"]),
    (r"\d\d?([-/.])\d\d?([-/.])\d{4}", ["%d{0}%m{1}%Y", "%m{0}%d{1}%Y"]),
    (r"\d\d?([-/])\d\d?([-/])\d\d", ["%d{0}%m{1}%y", "%m{0}%d{1}%y"]),
    (r"\d\d(\.)\d\d(\.)\d\d", ["%d{0}%m{1}%y"]),
    (rf"\d\d?([-/ ]?){_MONTH}(, |[-/ ]?)\d{{4}}", ["%d{0}%b{1}%Y", "%d{0}%B{1}%Y"]),
    (rf"\d\d?([-/ ]){_MONTH}([-/ ])\d\d", ["%d{0}%b{1}%y"]),
    (rf"{_MONTH}([- ])\d\d?(, |[- ])\d{{4}}", ["%b{0}%d{1}%Y", "%B{0}%d{1}%Y"]),
    (rf"\d{{4}}([-/ ]){_MONTH}([-/ ])\d\d?", ["%Y{0}%b{1}%d", "%Y{0}%B{1}%d"]),
    (rf"{_MONTH}([- ])\d{{4}}", ["%b{0}%Y", "%B{0}%Y"]),
    (r"(?:19|20)\d\d([-/])\d\d", ["%Y{0}%m"]),
    (r"(?:19|20)\d{6}", ["%Y%m%d"]),
    (r"(?:19|20)\d{12}", ["%Y%m%d%H%M%S"]),
    (r"(?:19|20)\d{15}", ["%Y%m%d%H%M%S%3f"]),
    (r"(?:19|20)\d{18}", ["%Y%m%d%H%M%S%6f"]),
]
SHAPES_BEFORE_A_CLOCK = [
    (r"\d{6}", ["%y%m%d", "%d%m%y", "%m%d%y"]),
    (rf"\d\d?([- ]){_MONTH}", ["%d{0}%b", "%d{0}%B"]),
    (rf"{_MONTH}( )\d\d?", ["%b{0}%d", "%B{0}%d"]),
]
LEAP_YEAR = "2000 "  # for dates that have no year
# Dates that are only digits, by their number of digits. A leading zero may have been lost.
COMPACT = {"%Y%m%d": 8, "%d%m%Y": 8, "%m%d%Y": 8, "%Y%m": 6, "%y%m%d": 6, "%d%m%y": 6, "%m%d%y": 6}
UNPADDED = [{"%d": "%-d"}, {"%m": "%-m"}, {"%H": "%-H", "%I": "%-I"}, {"%p": "%P"}]
STYLE_SAMPLE = 500
MOST_SHAPES = 6


@dataclass(frozen=True)
class DateSpelling:
    form: Literal["date"] = field(default="date", kw_only=True)
    pattern: str  # strftime
    case: Literal["", "upper", "lower"] = ""
    mixed_offsets: bool = False  # read with each text's own offset, and written in UTC
    others: tuple["DateSpelling", ...] = ()  # which a few cells have; such a cell is read if they agree on it

    @property
    def dtype(self) -> pl.DataType:
        if not re.search("%-?[YyFbB]", self.pattern):
            return pl.Time()
        return pl.Datetime("us") if re.search("%-?[HIT]", self.pattern) else pl.Date()

    def parse(self, texts: pl.Series) -> pl.Series:
        texts = texts.str.strip_chars()
        values = self._parse_own(texts)
        if self.dtype != pl.Time and "%Y" in self.pattern and (is_early := values.dt.year() < 1_000).any():
            # The parser takes a short year for one in antiquity.
            values = values.set((is_early & ~texts.str.contains(r"\b0\d{3}")).fill_null(False), None)
        if not self.others:
            return values
        unread = texts.set(values.is_not_null(), None)
        readings = pl.DataFrame({one.pattern: one.parse(unread).cast(self.dtype) for one in self.others})
        earliest = readings.min_horizontal()
        return values.fill_null(earliest.set((earliest != readings.max_horizontal()).fill_null(False), None))

    def _parse_own(self, texts: pl.Series) -> pl.Series:
        pattern = re.sub(r"%\.\df", "%.f", self.pattern.replace("%-", "%"))
        if digits := COMPACT.get(pattern):
            is_other = ~texts.str.contains(f"^[0-9]{{{digits - 1},{digits}}}$").fill_null(True)
            texts = texts.set(is_other, None).str.zfill(digits)
        if self.dtype != pl.Time and not re.search("%[YyF]", pattern):
            texts, pattern = (LEAP_YEAR + texts).alias(texts.name), f"%Y {pattern}"
        if zone := re.search(ZONE_NAME, pattern):  # a clock is read as it stands, in summer and in winter
            texts = texts.str.replace(ZONE_NAME, zone[0])
        if self.mixed_offsets:
            moments = texts.str.to_datetime(pattern.removesuffix("+00:00") + "%#z", time_unit="us", strict=False)
            return moments.dt.replace_time_zone(None)
        if self.dtype == pl.Time:
            return texts.str.to_time(pattern, strict=False)
        return texts.str.to_datetime(pattern, time_unit="us", strict=False).cast(self.dtype)

    def spell(self, values: pl.Series) -> pl.Series:
        texts = values.dt.to_string(self.pattern)
        if self.case:
            return texts.str.to_uppercase() if self.case == "upper" else texts.str.to_lowercase()
        return texts


def find_date_spellings(texts: pl.Series) -> list[DateSpelling]:
    """Every reading under which all these stripped texts are dates; two if day and month can swap."""
    longest = texts[texts.str.len_chars().arg_max() or 0]
    readings = [reading for reading in _readings(longest, texts) if not reading.parse(texts).has_nulls()]
    if readings and readings[0].dtype == pl.Time:
        readings = readings[:1]
    if readings and _are_year_spans(texts):
        return []
    return [_styled(reading, texts.head(STYLE_SAMPLE)) for reading in readings]


def _are_year_spans(texts: pl.Series) -> bool:
    """2001-02 to 2011-12 are also months."""
    spans = find_year_span_spellings(texts.head(1))
    return bool(spans) and texts.n_unique() > 2 and not spans[0].parse(texts).has_nulls()


def likely_date_spellings(texts: pl.Series) -> list[DateSpelling]:
    """Readings of the commonest shapes among these stripped texts. Each may leave some of them unread."""
    shapes = texts.str.replace_all(r"\d{3,}", "0000").str.replace_all(r"\b\d\d?\b|\p{L}{3,}", "1")
    groups = pl.DataFrame({"shape": shapes, "text": texts}).group_by("shape", maintain_order=True).agg("text")
    likely = []
    for group in groups.sort(pl.col("text").list.len(), descending=True, maintain_order=True)["text"][:MOST_SHAPES]:
        readings = _readings(group[group.str.len_chars().arg_max() or 0], group)
        likely += _best_readings(readings, group)
    return list(dict.fromkeys(likely))


def compact_date_spellings(texts: pl.Series) -> list[DateSpelling]:
    """Readings of numbers such as 03012021 as dates of this century or the last."""
    return _best_readings([DateSpelling(pattern) for pattern in COMPACT], texts, years=(1900, 2099))


def _best_readings(
    readings: list[DateSpelling], texts: pl.Series, years: tuple[int, int] | None = None
) -> list[DateSpelling]:
    read = []
    for reading in readings:
        values = reading.parse(texts)
        read.append(texts.filter(values.dt.year().is_between(*years) if years else values.is_not_null()))
    most = max(map(len, read), default=0)
    pairs = zip(readings, read, strict=True)
    return [_styled(reading, own.head(STYLE_SAMPLE)) for reading, own in pairs if len(own) == most > 0]


def _readings(example: str, texts: pl.Series) -> list[DateSpelling]:
    readings = [DateSpelling(_clock_pattern(example))] if BARE_CLOCK.fullmatch(example) else []
    stamp = STAMP.fullmatch(example) if len(example) < 60 else None
    if stamp is None:
        return readings
    tail = stamp["joiner"] + _clock_pattern(stamp["clock"]) if stamp["clock"] else ""
    is_named = re.fullmatch(ZONE_NAME, stamp["zone"] or "")
    mixed = bool(stamp["zone"]) and not is_named and not texts.str.ends_with(stamp["zone"]).all()
    tail += "+00:00" if mixed else stamp["zone"] or ""
    head = ("%A" if stamp["long"] else "%a") + stamp["comma"] if stamp["comma"] else ""
    for shape, patterns in DAY_SHAPES + SHAPES_BEFORE_A_CLOCK * bool(stamp["clock"]):
        day = re.fullmatch(shape, stamp["day"])
        # The parser would take a short year or a short run of digits for a date in antiquity.
        if day and texts.str.contains(f"^(?:{_WEEKDAY})?{shape}").all():
            readings += [DateSpelling(head + pattern.format(*day.groups()) + tail, "", mixed) for pattern in patterns]
    return readings


def _clock_pattern(clock: str) -> str:
    half_day = re.search(" ?[AaPp][Mm]$", clock)
    fields = re.split("[:.]", clock[: half_day.start()] if half_day else clock)
    pattern = clock[len(fields[0])].join(["%I" if half_day else "%H", "%M", "%S"][: len(fields)])
    if len(fields) == 4:
        pattern += f"%.{-(-len(fields[3]) // 3) * 3}f"
    return pattern + (half_day[0][:-2] + "%p" if half_day else "")


def _styled(reading: DateSpelling, texts: pl.Series) -> DateSpelling:
    """Choose the zero padding and letter case that give most of the texts back."""
    values = reading.parse(texts)
    styles = []
    for chosen in itertools.product([False, True], repeat=len(UNPADDED)):
        pattern = reading.pattern
        for swaps in itertools.compress(UNPADDED, chosen):
            for old, new in swaps.items():
                pattern = pattern.replace(old, new)
        styles.append(replace(reading, pattern=pattern))
    if re.search("%[bB]", reading.pattern):
        styles += [replace(style, case=case) for case in ("upper", "lower") for style in styles]
    return max(dict.fromkeys(styles), key=lambda style: (style.spell(values) == texts).sum())
