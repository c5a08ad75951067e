"""What a twin gets once it is audited: the rows that are copied, and a password that developers know."""

import functools
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabtwin.applications.accounts import account_lines
from tabtwin.arguments import argument
from tabtwin.constraints.password_hashes import DECLARED_HASH, SCHEMES
from tabtwin.errors import TabtwinError, listing
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.notations.dtypes import Dtype
from tabtwin.tables.names import inner_name
from tabtwin.tables.splitting import joined
from tabtwin.tables.table import Layout, Table

SALT_LETTERS = 22


def password_schemes(layouts: dict[str, Layout]) -> dict[tuple[str, str], str]:
    """By table and column. Refuses tables that have none."""
    schemes = {
        (name, inner_name(column.name)): column.hash_scheme
        for name, layout in layouts.items()
        for column in (layout.definition.columns if layout.definition else ())
        if column.hash_scheme in (*SCHEMES, DECLARED_HASH)
        and any(one.name == inner_name(column.name) for one in layout.columns)
    }
    if not schemes:
        raise TabtwinError(
            f"{argument('dev_password')} needs a database's column of password hashes, and none has a known scheme. "
            f"In a schema, give it a `value`, or the `format` that its hashes start with: {listing(SCHEMES, 20)}."
        )
    return schemes


@dataclass
class Finisher:
    drawn: FittedModel
    password: str | None = field(repr=False)
    seed: int
    accounts: list[str] = field(default_factory=list)  # one for each role, once the first batch has passed

    def __post_init__(self) -> None:
        self._hashes: dict[tuple[str, str], str] = {}
        self._account_tables: list[str] = []
        if self.password is not None:
            schemes = password_schemes({name: table.layout for name, table in self.drawn.shown.items()})
            salt = "".join(np.random.default_rng(self.seed).choice(list(string.ascii_letters), SALT_LETTERS))
            known = SCHEMES.keys() & schemes.values()
            hashes = {scheme: SCHEMES[scheme](self.password.encode(), salt) for scheme in known}
            self._hashes = {place: hashes[scheme] for place, scheme in schemes.items() if scheme in known}
            self._account_tables = list(dict.fromkeys(name for name, _ in schemes))

    @property
    def is_needed(self) -> bool:
        return bool(self._account_tables) or any(table.copied for table in self.drawn.tables.values())

    @functools.cached_property
    def model(self) -> FittedModel:
        """With the layouts of finished batches."""
        tables = {
            name: replace(table, layout=self._with_copies(name, table.empty_frame)[1]) if table.copied else table
            for name, table in self.drawn.tables.items()
        }
        return replace(self.drawn, tables=tables)

    def finished(self, batches: Iterable[Frames]) -> Iterator[Frames]:
        for number, batch in enumerate(batches):
            batch = dict(batch)
            if self._account_tables and not number:
                tables = {name: Table(frame, self.drawn.tables[name].layout) for name, frame in batch.items()}
                names = self._account_tables
                self.accounts = [line for name in names for line in account_lines(self.drawn.structure, tables, name)]
            for name in (name for name in batch if self.drawn.tables[name].copied):
                batch[name] = self._with_copies(name, batch[name])[0].head(batch[name].height if number else 2**31)
            for (name, column), value in self._hashes.items():
                if name in batch:
                    batch[name] = batch[name].with_columns(pl.repeat(value, pl.len()).alias(column))
            yield batch

    def _with_copies(self, name: str, frame: pl.DataFrame) -> tuple[pl.DataFrame, Layout]:
        """Whole cells. A column that the two hold in different ways is text."""
        table = self.drawn.tables[name]
        assert table.copied
        frame, layout = joined(frame, table.layout)
        cells, columns = [], []
        for column in layout.columns:
            own, theirs = frame[column.name], table.copied.stored.frame[column.name]
            other = table.copied.layout[column.name]
            if own.dtype != theirs.dtype or column.notation != other.notation:
                own, theirs = (
                    column.spell(own).set(own.is_null(), None),
                    other.spell(theirs).set(theirs.is_null(), None),
                )
                column = replace(column, dtype=Dtype("String"), spelling=None)
            cells.append(pl.concat([own, theirs]).alias(column.name))
            columns.append(column.without_labels())
        return pl.DataFrame(cells), replace(layout, columns=columns)
