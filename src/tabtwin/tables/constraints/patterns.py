"""Random texts that match a regular expression."""

import importlib
import re
import string
import warnings
from typing import Any

import polars as pl

from tabtwin.arrays import Rng

PARSER = importlib.import_module("re._parser")
LETTERS = string.ascii_lowercase + string.ascii_uppercase + string.digits + " ._-"
USUAL_REPEATS = 5
CLASSES = {"alpha": "a-zA-Z", "alnum": "a-zA-Z0-9", "digit": "0-9", "upper": "A-Z", "lower": "a-z", "space": " "}
CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


def matching(regex: str, count: int, rng: Rng) -> pl.Series | None:
    """None for a pattern that Python cannot read. Assertions are ignored, so the caller checks the result."""
    for name, letters in CLASSES.items():
        regex = regex.replace(f"[:{name}:]", letters)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = PARSER.parse(regex)
    except re.error:
        return None
    return _sequence(tree, count, rng)


def _sequence(nodes: Any, count: int, rng: Rng) -> pl.Series:
    texts = pl.repeat("", count, eager=True)
    for kind, value in nodes:
        texts = texts + _piece(str(kind), value, count, rng)
    return texts


def _piece(kind: str, value: Any, count: int, rng: Rng) -> pl.Series:
    if kind == "SUBPATTERN":
        return _sequence(value[-1], count, rng)
    if kind == "BRANCH":
        return _sequence(value[1][rng.integers(len(value[1]))], count, rng)
    if kind.endswith("_REPEAT"):
        least, most, inner = value
        return _sequence(list(inner) * min(max(least, USUAL_REPEATS), most), count, rng)
    letters = _letters(kind, value)
    return pl.Series(list(letters) or [""]).gather(rng.integers(max(len(letters), 1), size=count))


def _letters(kind: str, value: Any) -> str:
    match kind:
        case "LITERAL":
            return chr(value)
        case "RANGE":
            return "".join(map(chr, range(value[0], min(value[1], value[0] + 100) + 1)))
        case "ANY" | "NOT_LITERAL":
            return string.ascii_lowercase.replace(chr(value or 0), "")
        case "CATEGORY":
            pattern = CATEGORIES[str(value).rpartition("_")[2]]
            return "".join(re.findall(pattern.upper() if "NOT" in str(value) else pattern, LETTERS))
        case "IN":
            listed = "".join(_letters(str(own), one) for own, one in value)
            is_negated = str(value[0][0]) == "NEGATE"
            letters = [one for one in LETTERS if one not in listed] if is_negated else list(listed)
            return "".join([one for one in letters if one.isalnum()] or letters)
    return ""
