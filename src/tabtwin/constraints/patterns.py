"""Random texts that match a regular expression."""

import functools
import re
import string
from collections.abc import Callable, Iterator

import polars as pl

from tabtwin.arrays import Rng

Maker = Callable[[int, Rng], pl.Series]
USUAL_REPEATS = 5
REPEATS = {"*": "{0,}", "+": "{1,}", "?": "{0,1}"}
TOKEN = re.compile(
    r"""(?sx)
      (?P<ignored> \(\?[a-zA-Z-]+\) | [$^] | \\[AbBz<>] )
    | (?P<group> \( (?: \?[a-zA-Z-]*: | \?P?<\w+> )? )
    | (?P<repeat> [*+?] | \{[\d, ]+\} ) \??
    | \[ \^? \]? (?: \[:\^?\w+:\] | \\. | [^]] )* \]
    | \\ (?: [pPxuU]\{[^}]*\} | [pP]. | x.. | u.... | . )
    | .
    """
)
ALPHABET = string.printable + "".join(map(chr, range(0xA0, 0xD800)))


def matching(regex: str, count: int, rng: Rng) -> pl.Series | None:
    """None for a pattern that Polars cannot read. Assertions and flags are ignored, so the caller checks the result."""
    try:
        pl.Series([""]).str.contains(regex)
        return _group(TOKEN.finditer(regex))(count, rng)
    except pl.exceptions.ComputeError:
        return None


def _group(tokens: Iterator[re.Match[str]]) -> Maker:
    """Takes the tokens up to the closing bracket."""
    branches: list[list[Maker]] = [[]]
    for token in tokens:
        if token[0] == ")":
            break
        if token[0] == "|":
            branches.append([])
        elif token["repeat"]:
            branches[-1][-1:] *= _times(token["repeat"])
        elif token["group"]:
            branches[-1].append(_group(tokens))
        else:
            branches[-1].append(functools.partial(_one_of, [] if token["ignored"] else _letters(token[0])))
    return functools.partial(_a_branch, branches)


def _times(repeat: str) -> int:
    limits = REPEATS.get(repeat, repeat).strip("{}").replace(" ", "").split(",")
    times = max(int(limits[0] or 0), USUAL_REPEATS)
    return min(times, int(limits[-1] or times))


@functools.cache
def _letters(atom: str) -> list[str]:
    """The plainest characters that one character's pattern takes."""
    known = pl.Series(list(ALPHABET + atom)).unique(maintain_order=True)
    taken = known.filter(known.str.contains(atom))
    plainest = (taken.filter(taken.str.contains(kind)) for kind in ("[0-9A-Za-z]", "[ -~]", "(?s)."))
    return next((letters.to_list() for letters in plainest if len(letters)), [])


def _one_of(letters: list[str], count: int, rng: Rng) -> pl.Series:
    return pl.Series(letters or [""]).gather(rng.integers(max(len(letters), 1), size=count))


def _a_branch(branches: list[list[Maker]], count: int, rng: Rng) -> pl.Series:
    texts = pl.repeat("", count, eager=True)
    for make in branches[rng.integers(len(branches))]:
        texts = texts + make(count, rng)
    return texts
