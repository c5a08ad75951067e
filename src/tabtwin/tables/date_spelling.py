"""How a column of dates or times is spelled as text."""

import itertools
import re
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

_MONTH = r"[^\W\d_]{3,9}"
_CLOCK = r"\d{1,2}[:.]\d\d(?:[:.]\d\d(?:\.\d{1,9})?)?(?: ?[AaPp][Mm])?"
_ZONE = r" ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"
STAMP = re.compile(rf"(?P<day>.+?)(?:(?P<joiner>T|,? +)(?P<clock>{_CLOCK})(?P<zone>{_ZONE})?)?")
BARE_CLOCK = re.compile(r"\d{1,2}(?::\d\d(?::\d\d(?:\.\d{1,9})?)?|\.\d\d\.\d\d)(?: ?[AaPp][Mm])?")
# Each shape of day, with its readings. {0} and {1} stand for the separators that the text uses.
DAY_SHAPES = [
    (r"\d{4}([-/.])\d\d?([-/.])\d\d?", ["%Y{0}%m{1}%d"]),
    (r"\d\d?([-/.])\d\d?([-/.])\d{4}", ["%d{0}%m{1}%Y", "%m{0}%d{1}%Y"]),
    (r"\d\d?([-/])\d\d?([-/])\d\d", ["%d{0}%m{1}%y", "%m{0}%d{1}%y"]),
    (r"\d\d(\.)\d\d(\.)\d\d", ["%d{0}%m{1}%y"]),
    (rf"\d\d?([-/ ]?){_MONTH}([-/ ]?)\d{{4}}", ["%d{0}%b{1}%Y", "%d{0}%B{1}%Y"]),
    (rf"\d\d?([-/ ]){_MONTH}([-/ ])\d\d", ["%d{0}%b{1}%y"]),
    (rf"{_MONTH}([- ])\d\d?(, |[- ])\d{{4}}", ["%b{0}%d{1}%Y", "%B{0}%d{1}%Y"]),
    (rf"{_MONTH}([- ])\d{{4}}", ["%b{0}%Y", "%B{0}%Y"]),
    (r"(?:19|20)\d\d([-/])\d\d", ["%Y{0}%m"]),
    (r"(?:19|20)\d{6}", ["%Y%m%d"]),
    (r"(?:19|20)\d{12}", ["%Y%m%d%H%M%S"]),
    (r"(?:19|20)\d{15}", ["%Y%m%d%H%M%S%3f"]),
    (r"(?:19|20)\d{18}", ["%Y%m%d%H%M%S%6f"]),
]
UNPADDED = [{"%d": "%-d"}, {"%m": "%-m"}, {"%H": "%-H", "%I": "%-I"}, {"%p": "%P"}]
STYLE_SAMPLE = 500


@dataclass(frozen=True)
class DateSpelling:
    form: Literal["date"] = field(default="date", kw_only=True)
    pattern: str  # strftime
    case: Literal["", "upper", "lower"] = ""
    mixed_offsets: bool = False  # read with each text's own offset, and written in UTC

    @property
    def dtype(self) -> pl.DataType:
        if not re.search("%-?[YyF]", self.pattern):
            return pl.Time()
        return pl.Datetime("us") if re.search("%-?[HIT]", self.pattern) else pl.Date()

    def parse(self, texts: pl.Series) -> pl.Series:
        texts = texts.str.strip_chars()
        pattern = re.sub(r"%\.\df", "%.f", self.pattern.replace("%-", "%"))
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
    return [_styled(reading, texts.head(STYLE_SAMPLE)) for reading in readings]


def _readings(example: str, texts: pl.Series) -> list[DateSpelling]:
    readings = [DateSpelling(_clock_pattern(example))] if BARE_CLOCK.fullmatch(example) else []
    stamp = STAMP.fullmatch(example) if len(example) < 60 else None
    if stamp is None:
        return readings
    tail = stamp["joiner"] + _clock_pattern(stamp["clock"]) if stamp["clock"] else ""
    mixed = bool(stamp["zone"]) and not texts.str.ends_with(stamp["zone"]).all()
    tail += "+00:00" if mixed else stamp["zone"] or ""
    for shape, patterns in DAY_SHAPES:
        day = re.fullmatch(shape, stamp["day"])
        # The parser would take a short year or a short run of digits for a date in antiquity.
        if day and texts.str.contains(f"^{shape}").all():
            readings += [DateSpelling(pattern.format(*day.groups()) + tail, "", mixed) for pattern in patterns]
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
