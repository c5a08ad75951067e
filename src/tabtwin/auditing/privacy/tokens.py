"""Real contact details, secrets and logins anywhere in the twin: in a list, in JSON, or in a table's definition."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from tabtwin.auditing.facts.cells import Cells
from tabtwin.auditing.facts.sheet import Sheet
from tabtwin.dataset.naming import is_of_people, is_of_staff
from tabtwin.schema.known_names import all_names
from tabtwin.schema.personal_data import IBAN
from tabtwin.schema.personal_labels import CONTACT
from tabtwin.schema.tokens import FEWEST_LOGINS, LONGEST_CELL, WORD, extracted, named_secrets, opaque_tokens
from tabtwin.tables.definitions import TableDefinition

TokenKind = Literal["contact", "secret", "code", "login", "words"]
SOUGHT: tuple[TokenKind, ...] = ("contact", "secret", "code")  # by their look
DEFINITION = "the definition"
EMAIL = r"[\w.+-]+@[\w-]+(\.[\w-]+)*\.\p{L}{2,}"
IP_ADDRESS = r"\b[1-9]\d{1,2}(\.\d{1,3}){3}\b"
NOBODYS_ADDRESS = r"^(127|255)\."
RANDOM = r"(?i)([a-z]+\d+){3}|(\d+[a-z]+){3}"
HEX = r"(?i)^[a-f\d]+$"  # a hash or a random key, under any header
SHORTEST_SECRET = 16
SHORTEST_LOGIN = 5
MANY_PEOPLE = 100
FEW_HOLDERS = 2
COPIED = 0.5  # of a column's distinct tokens; invented ones meet fewer by chance
MOST_VALUES = 200_000


@dataclass(frozen=True, kw_only=True)
class RealTokens:
    table: str
    column: str
    kind: TokenKind
    found: int
    is_public: bool = False


def _distinct(texts: pl.Series) -> pl.Series:
    return texts.drop_nulls().unique(maintain_order=True).head(MOST_VALUES).str.slice(0, LONGEST_CELL)


def _tokens(texts: pl.Series) -> dict[TokenKind, pl.Series]:
    texts = _distinct(texts)
    texts = texts.filter(texts.str.contains(r"[\d@:=]"))
    if texts.is_empty():
        return dict.fromkeys(SOUGHT, texts)
    contacts = extracted(texts, f"{EMAIL}|\\b{IBAN}\\b|{IP_ADDRESS}|{CONTACT.split('|', 1)[1]}")
    contacts = contacts.filter(~contacts.str.contains(NOBODYS_ADDRESS)).str.replace(r"^[^\w+(]", "")
    words = opaque_tokens(texts)
    secrets = words.filter(words.str.contains(RANDOM) & (words.str.len_chars() >= SHORTEST_SECRET))
    return {
        "contact": contacts.str.to_lowercase(),
        "secret": pl.concat([secrets, named_secrets(texts)]),
        "code": words.filter(~words.is_in(secrets.implode())),
    }


def _definition_texts(definition: TableDefinition) -> pl.Series:
    texts = [clause.sql for clause in definition.clauses] + [check.sql for check in definition.checks]
    for column in definition.columns:
        texts += [column.default or "", *column.type.labels]
    return pl.Series(texts, dtype=pl.String)


def find_tokens(sheets: Mapping[str, Sheet], definitions: Mapping[str, TableDefinition]) -> Iterator[RealTokens]:
    """`definitions` are the twin's own."""
    columns = [(sheet, cells) for sheet in sheets.values() for cells in sheet.cells.values() if cells.is_text]
    private: dict[TokenKind, list[pl.Series]] = {kind: [pl.Series(dtype=pl.String)] for kind in SOUGHT}
    public = [pl.Series(dtype=pl.String)]
    for sheet, cells in columns:
        entry = sheet.declared.own.columns.get(cells.name)
        listed = entry.values if entry and entry.is_owners_word and entry.values else []
        public += _tokens(pl.Series(map(str, listed), dtype=pl.String)).values() if listed else ()
        for kind, tokens in _tokens(cells.values[: cells.twin.start]).items():
            if sheet.declared.public:
                public.append(tokens)
                is_sought = kind != "code" and not (entry and entry.public)
                if is_sought and (found := _published(tokens, _tokens(cells.values[cells.twin])[kind])):
                    yield RealTokens(table=sheet.name, column=cells.name, kind=kind, found=found, is_public=True)
            else:
                is_catalogue = kind == "code" and cells.header.names_no_people and not tokens.str.contains(HEX).all()
                private[kind] += [] if is_catalogue else [tokens]
    known = pl.concat(public).implode()
    real = {kind: (own := pl.concat(parts)).filter(~own.is_in(known)).implode() for kind, parts in private.items()}
    searched = [(sheet.name, one.name, one.values[one.twin]) for sheet, one in columns if not sheet.declared.public]
    searched += [
        (name, DEFINITION, _definition_texts(one))
        for name, one in definitions.items()
        if not (one.is_public or sheets[name].declared.public)
    ]
    for table, column, texts in searched:
        kinds = []
        for kind, tokens in _tokens(texts).items():
            found = int(tokens.is_in(real[kind]).sum())
            if found and (kind == "secret" or column == DEFINITION or found > COPIED * len(tokens)):
                kinds.append(RealTokens(table=table, column=column, kind=kind, found=found))
        yield from sorted(kinds, key=lambda one: (one.kind != "secret", -one.found))[:1]
    private_columns = [(sheet, cells) for sheet, cells in columns if not sheet.declared.public]
    yield from _logins(private_columns)
    yield from filter(None, (_own_words(sheet, cells) for sheet, cells in private_columns))


def _published(real: pl.Series, twin: pl.Series) -> int:
    """Public content is full of hashes and of bare numbers, which are nobody's."""
    return int((real.is_in(twin.implode()) & ~real.str.contains(HEX)).sum())


def _logins(columns: list[tuple[Sheet, Cells]]) -> Iterator[RealTokens]:
    """Those that the twin replaced in their own column, and kept in another."""
    parts = []
    for sheet, cells in columns:
        is_peoples = is_of_people(sheet.name) or is_of_staff(sheet.name) or cells.shape or cells.header.names_people
        if is_peoples and (cells.is_unique or cells in sheet.keys) and sheet.may_be_invented(cells):
            own = _distinct(cells.values[: cells.twin.start])
            parts.append(own.filter(~own.is_in(cells.values[cells.twin].implode())))
    if not parts:
        return
    logins = pl.concat(parts)
    logins = logins.filter(logins.str.contains(rf"^\p{{L}}[\w.-]{{{SHORTEST_LOGIN - 1},}}$"))
    for sheet, cells in columns if len(logins) else ():
        real, twin = (extracted(_distinct(cells.values[side]), WORD) for side in (cells.real, cells.twin))
        found = twin.filter(twin.is_in(logins.implode()) & twin.is_in(real.implode()))
        if len(found) >= FEWEST_LOGINS:
            names = all_names().given | all_names().family
            if (count := sum(login.casefold() not in names for login in found)) >= FEWEST_LOGINS:
                yield RealTokens(table=sheet.name, column=cells.name, kind="login", found=count)


def _own_words(sheet: Sheet, cells: Cells) -> RealTokens | None:
    """Of a column that only one or two of many people have filled, where no test by counts has any power."""
    rows = np.flatnonzero(cells.is_filled[cells.real])
    holders = [len(np.unique(key.codes[rows])) for key in sheet.keys if key.distinct >= MANY_PEOPLE]
    if not len(rows) or min(holders, default=MANY_PEOPLE) > FEW_HOLDERS:
        return None
    real, twin = (
        extracted(_distinct(cells.values[side]), r"\p{L}{2,}([^\p{L}\d]+\p{L}{2,}){2}")
        for side in (cells.real, cells.twin)
    )
    found = int(twin.is_in(real.implode()).sum())
    return RealTokens(table=sheet.name, column=cells.name, kind="words", found=found) if found else None
