"""Cells as JSON text, and back."""

import ast
import json
import re
from typing import Any

import polars as pl

BARE = r"(?s)^(-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|true|false|\{.*\}|\[.*\]|\".*\")$"
PYTHON = r"^[\[{\s]*[\[{]\s*'"


class Number(str):
    """A JSON number as it was written, so that 1.50 keeps its zero."""

    __slots__ = ()


def loaded(text: str | None) -> Any:
    """None for what is neither JSON nor a list or a dict as Python prints it."""
    try:
        text = json.dumps(ast.literal_eval(text)) if text and re.match(PYTHON, text) else text
        return json.loads(text or "null", parse_float=Number, parse_int=Number, parse_constant=lambda _: None)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def as_python(cells: pl.Series) -> pl.Series:
    """JSON as Python prints it."""
    return pl.Series(cells.name, [cell and repr(json.loads(cell)) for cell in cells], pl.String)


def is_string(value: Any) -> bool:
    return type(value) is str


def dumped(value: Any, *, spaced: bool) -> str:
    comma, colon = punctuation(spaced=spaced)
    if isinstance(value, dict):
        pairs = (dumped(key, spaced=spaced) + colon + dumped(item, spaced=spaced) for key, item in value.items())
        return "{" + comma.join(pairs) + "}"
    if isinstance(value, list):
        return "[" + comma.join(dumped(item, spaced=spaced) for item in value) + "]"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def punctuation(*, spaced: bool) -> tuple[str, str]:
    return (", ", ": ") if spaced else (",", ":")


def as_cells(values: list[Any], *, quoted: bool, spaced: bool) -> pl.Series:
    """If the values are mostly `quoted`, strings lose their quotes. All else stays JSON."""
    texts = []
    for value in values:
        try:
            text = value if value is None or (quoted and is_string(value)) else dumped(value, spaced=spaced)
        except RecursionError:
            text = None
        texts.append(text and text.encode(errors="replace").decode())  # JSON may hold half a surrogate pair
    return pl.Series(texts, dtype=pl.String)


def as_json(cells: pl.Series, *, quoted: bool) -> pl.Series:
    strings = encoded(cells)
    return strings if quoted else cells.zip_with(cells.str.contains(BARE).fill_null(False), strings)


def encoded(values: pl.Series) -> pl.Series:
    """Any column's values as JSON. Missing stays missing."""
    objects = values.to_frame("v").to_struct(values.name).struct.json_encode()
    return objects.str.strip_prefix('{"v":').str.strip_suffix("}").set(values.is_null(), None)
