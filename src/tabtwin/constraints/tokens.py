"""SQL as tokens and brackets, which is enough to take a definition apart and put it together again word for word."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tabtwin.constraints.dialects import DIALECTS
from tabtwin.tables.definitions import System

ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}


@dataclass(frozen=True)
class Token:
    kind: Literal["word", "name", "string", "number", "slot", "sign", "bad"]  # a name is quoted; a slot is like {table}
    text: str
    value: str  # without quotes and escapes
    is_spaced: bool = True

    @property
    def word(self) -> str:
        """A keyword or a sign in upper case, and nothing for what is quoted."""
        return self.text.upper() if self.kind in ("word", "sign") else ""


@functools.cache
def _pattern(system: System) -> re.Pattern[str]:
    dialect = DIALECTS[system]
    letter = r"[^'\\]|\\." if dialect.has_backslash_escapes else "[^']"
    kinds = {
        "space": rf"\s+|{dialect.comments}",
        "string": f"'(?:{letter}|'')*'",
        "name": dialect.quoted_names,
        # A server would read these as quotes, comments or ends where this pattern does not.
        "bad": r"""[eE]'|/\*|--|['"`$;\\\0]""",
        "slot": r"\{(?:table|other|name|on)\}",
        "number": r"0[xX][0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w)",
        "word": r"[\w\x80-\U0010ffff][\w$\x80-\U0010ffff]*",
        "sign": "::|.",
    }
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()), re.DOTALL | re.ASCII)


def _value(kind: str, text: str, system: System) -> str:
    if kind not in ("string", "name"):
        return text
    if kind == "string" and DIALECTS[system].has_backslash_escapes:
        return re.sub(r"(?s)''|\\(.)", lambda found: ESCAPES.get(found[1], found[1] or "'"), text[1:-1])
    return text[1:-1].replace(2 * text[-1], text[-1])


@dataclass(frozen=True)
class Sql:
    """Comments are left out, and other spacing is kept as one space or none."""

    tokens: tuple[Token, ...]
    system: System

    @classmethod
    def of(cls, text: str, system: System) -> "Sql":
        tokens = []
        is_spaced = True
        for found in _pattern(system).finditer(text):
            kind = str(found.lastgroup)
            if kind != "space":
                tokens.append(Token(kind, found[0], _value(kind, found[0], system), is_spaced))  # type: ignore[arg-type]
            is_spaced = kind == "space"
        return cls(tuple(tokens), system)

    def __str__(self) -> str:
        return "".join(" " * token.is_spaced + token.text for token in self.tokens).lstrip(" ")

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[Token]:
        return iter(self.tokens)

    def __getitem__(self, places: slice) -> "Sql":
        return Sql(self.tokens[places], self.system)

    def word(self, place: int) -> str:
        return self.tokens[place].word if 0 <= place < len(self) else ""

    def value(self, place: int) -> str:
        return self.tokens[place].value if 0 <= place < len(self) else ""

    def outermost(self) -> Iterator[int]:
        """The places that are in no bracket, with the brackets themselves."""
        depth = 0
        for place, token in enumerate(self.tokens):
            depth -= token.word in (")", "]")
            if depth <= 0:
                yield place
            depth += token.word in ("(", "[")

    def find(self, *words: str, start: int = 0) -> int | None:
        """The first outermost place of one of these words."""
        return next((place for place in self.outermost() if place >= start and self.word(place) in words), None)

    def bracket(self, start: int = 0) -> slice:
        """What is in the next pair of brackets."""
        signs = (
            start + place for place in self[start:].outermost() if self.word(start + place) in ("(", ")", "[", "]")
        )
        return slice(next(signs, len(self)) + 1, next(signs, len(self)))

    def inside(self, start: int = 0) -> "Sql":
        return self[self.bracket(start)]

    def unwrapped(self) -> "Sql":
        """Without the brackets that stand round all of it."""
        return self[1:-1].unwrapped() if self.word(0) == "(" and self.bracket().stop == len(self) - 1 else self

    def cut(self, starts: Iterable[int]) -> list["Sql"]:
        ends = sorted({0, *starts, len(self)})
        return [self[start:stop] for start, stop in itertools.pairwise(ends)]

    def items(self) -> list["Sql"]:
        pieces = self.cut(place for place in self.outermost() if self.word(place) == ",")
        return [piece[1:] if piece.word(0) == "," else piece for piece in pieces]

    def replacing(self, places: slice, text: str) -> "Sql":
        is_spaced = places.start >= len(self) or self.tokens[places.start].is_spaced
        new = Sql.of(text, self.system).tokens
        new = tuple(replace(first, is_spaced=is_spaced) for first in new[:1]) + new[1:]
        return Sql(self.tokens[: places.start] + new + self.tokens[places.stop :], self.system)

    def mapped(self, new_text: Callable[[int, Token], str]) -> str:
        return "".join(" " * one.is_spaced + new_text(place, one) for place, one in enumerate(self)).lstrip(" ")

    def qualified_name(self, start: int) -> slice:
        """The places of a name such as schema.table."""
        return slice(start, self.qualified_name(start + 2).stop if self.word(start + 1) == "." else start + 1)

    def column_at(self, place: int, names: Sequence[str]) -> str | None:
        """The column that this token names, in any letter case."""
        token = self.tokens[place]
        is_call = token.kind == "word" and self.word(place + 1) == "("
        if token.kind not in ("word", "name") or is_call or self.word(place - 1) in ("::", "AS", "COLLATE"):
            return None
        alike = (name for name in names if name.lower() == token.value.lower())
        return token.value if token.value in names else next(alike, None)

    def columns(self, names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.column_at(place, names) for place in range(len(self))))))

    def calls(self) -> set[str]:
        """The names that may be those of functions, in lower case. In PostgreSQL, (x).f is f(x)."""
        return {
            token.value.lower()
            for place, token in enumerate(self)
            if token.kind in ("word", "name") and (self.word(place + 1) == "(" or self.word(place - 1) == ".")
        }

    def is_closed(self) -> bool:
        """Whether it stays within its place in a statement."""
        depth = 0
        for token in self:
            depth += (token.word in ("(", "[")) - (token.word in (")", "]"))
            if depth < 0 or token.kind == "bad":
                return False
        return depth == 0

    def outline(self) -> str:
        """Its outermost tokens with a space between each two, and with a ? for each string."""
        tokens = (self.tokens[place] for place in self.outermost())
        return " ".join(map(_in_outline, tokens))


def _in_outline(token: Token) -> str:
    if token.kind == "name":
        return re.sub(r"[^\w-]", "_", token.value)
    return "?" if token.kind == "string" else token.text
