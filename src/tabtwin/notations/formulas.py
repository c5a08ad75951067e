"""Texts that a spreadsheet would run as formulas. In a delimited file each stands after a ', which a reader removes."""

from collections.abc import Sequence

import polars as pl

from tabtwin.notations.search import CURRENCY

ESCAPE = "'"
SIGN = r"[-+\uff0d\uff0b]"  # some spreadsheets take the full-width forms too
START = rf"^(?:[\t\r]|\s*(?:{SIGN}|[=@\uff1d\uff20]))"
AMOUNT = rf"(?:{CURRENCY}|\p{{L}}{{0,3}}\p{{Sc}} ?|[A-Z]{{3}} )[\d\s.,']*\d"
DIGITS = r"(?:[\d\s.,'()/:-]|[ ,/]\+\d)*[\d)]\.?(?:[eE][-+]?\d+)?"  # also of a phone number, a clock or a range
# No unit can call a function or a program.
UNIT = r"""\s*[\p{L}\p{Sc}%‰°/'"#](?:[^+*&=<>|!@(\[{\t\r\n]| \+\d)*"""
REMARK = r" \([\p{L} .]+\)"
DURATION = r"PT?\d[\d.DTHMS]*[DHMS]"
NUMBER = rf"{SIGN}(?:(?:{AMOUNT}|{DIGITS})(?:{UNIT})?(?:{REMARK})?|{DURATION}|(?i:inf|infinity|nan))"
HARMLESS = rf'^\s*(?:{NUMBER}|[^\p{{L}}\p{{N}}"]*)\s*$'


def is_formula(texts: pl.Series) -> pl.Series:
    """What a spreadsheet would run. A number with its unit, a phone number and mere marks do not count."""
    starts_so = texts.str.contains(START).fill_null(False)
    return starts_so & ~texts.str.contains(HARMLESS) if starts_so.any() else starts_so


def escaped(texts: pl.Series) -> pl.Series:
    """An escaped text is no formula, so escapes never pile up."""
    formulas = is_formula(texts)
    return (ESCAPE + texts).zip_with(formulas, texts).alias(texts.name) if formulas.any() else texts


def unescaped(texts: pl.Series) -> pl.Series:
    if not texts.str.starts_with(ESCAPE).any():
        return texts
    bare = texts.str.strip_prefix(ESCAPE)
    return bare.zip_with(is_formula(bare), texts)


def unescaped_cells(cells: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([unescaped(texts) for texts in cells])


def unescaped_row(row: Sequence[str]) -> list[str]:
    return [unescaped(pl.Series([cell]))[0] if cell.startswith(ESCAPE) else cell for cell in row]


def escaped_like(texts: pl.Series, labels: pl.Series) -> pl.Series:
    """Each text as `labels` has it, with or without its escape. Other programs' readers leave that on."""
    known = set(labels.filter(labels.str.strip_prefix(ESCAPE).str.contains(START)))
    by_other_form = {label[1:] if label.startswith(ESCAPE) else ESCAPE + label: label for label in known}
    return texts.replace({other: label for other, label in by_other_form.items() if other not in known})
