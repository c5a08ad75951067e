"""Reading what SQLite and DuckDB keep only as the text of a CREATE statement."""

from collections.abc import Iterator

import sqlglot
from sqlglot.tokenizer_core import Token

from tabtwin.tables.constraints.definitions import Index, System
from tabtwin.tables.constraints.expressions import index_of


class Statement:
    """Tokens and brackets are enough, and no dialect's oddity can make them fail."""

    def __init__(self, sql: str, system: System) -> None:
        self._sql = sql
        self._tokens = sqlglot.tokenize(sql, read=system)

    def word(self, place: int) -> str:
        """A keyword or a sign in upper case; nothing for what is quoted."""
        token = self._tokens[place] if 0 <= place < len(self._tokens) else None
        return self._sql[token.start : token.end + 1].upper() if token and not _is_quoted(token) else ""

    def name(self, place: int) -> str:
        return self._tokens[place].text

    def text(self, places: range) -> str:
        return self._sql[self._tokens[places[0]].start : self._tokens[places[-1]].end + 1]

    @property
    def whole(self) -> range:
        return range(len(self._tokens))

    def outermost(self, places: range) -> Iterator[int]:
        """Those that are in no bracket, with the brackets themselves."""
        depth = 0
        for place in places:
            depth -= self.word(place) == ")"
            if not depth:
                yield place
            depth += self.word(place) == "("

    def bracketed(self, start: int) -> range:
        """What is in the next pair of brackets."""
        signs = (place for place in self.outermost(self.whole[start:]) if self.word(place) in ("(", ")"))
        return range(next(signs, 0) + 1, next(signs, 0))

    def items(self, places: range) -> list[range]:
        commas = [place for place in self.outermost(places) if self.word(place) == ","]
        starts = [places.start, *(comma + 1 for comma in commas)]
        return [range(start, stop) for start, stop in zip(starts, [*commas, places.stop], strict=True) if start < stop]


def _is_quoted(token: Token) -> bool:
    return token.token_type.name in ("STRING", "IDENTIFIER")


def index_from(name: str, sql: str, system: System, names: list[str]) -> Index:
    statement = Statement(sql.rstrip("; "), system)
    listed = statement.bracketed(0)
    parts = []
    for item in statement.items(listed):
        ends = (place for place in statement.outermost(item) if statement.word(place) in ("ASC", "DESC", "COLLATE"))
        parts.append(statement.text(range(item.start, next(ends, item.stop))))
    where = statement.text(statement.whole[listed.stop + 2 :]) if statement.word(listed.stop + 1) == "WHERE" else None
    return index_of(name, parts, where, unique=statement.word(1) == "UNIQUE", system=system, names=names)
