"""The roles of accounts. One administrator is too few for a model to learn, and an application needs one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Rng
from tabtwin.columns.column import Values
from tabtwin.constraints.stand_ins import names_password
from tabtwin.dataset.naming import singular
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.things import plain_labels
from tabtwin.rules.kinds import Columns
from tabtwin.schema.headers import word_set, words_of
from tabtwin.schema.spec import ColumnSchema

ROLE_WORDS = word_set("role admin administrator superadmin superuser staff moderator group permission")
MOST_ROLES = 12


def is_role(name: str) -> bool:
    return not ROLE_WORDS.isdisjoint(map(singular, words_of(name)))


def role_columns(frame: pl.DataFrame) -> Iterator[pl.Series]:
    for cells in frame:
        is_plain = cells.dtype == pl.Boolean or cells.dtype.is_integer() or cells.dtype == pl.String
        if is_plain and (is_role(cells.name) or cells.name.lower() == "type") and 1 < cells.n_unique() <= MOST_ROLES:
            yield cells


def role_kinds(real: Dataset, name: str) -> dict[str, ColumnSchema]:
    """In a table of accounts, the names of roles are the application's own words, however few people have them."""
    own = [name, *(edge.table for edge in real.structure.into(name) if edge.unique)]
    if not any(names_password(column) for one in own for column in real.tables[one].frame.columns):
        return {}
    kinds = {}
    for cells in role_columns(real.tables[name].frame.drop(real.structure.nodes[name].linked)):
        labels = cells.drop_nulls().unique().sort()
        if cells.dtype != pl.String or _are_words(labels.filter(labels != "")):
            kinds[cells.name] = ColumnSchema(
                "boolean" if cells.dtype == pl.Boolean else "category", values=labels.to_list()
            )
    return kinds


def _are_words(labels: pl.Series) -> bool:
    """Also as a class is named, such as AnonymousUser."""
    return bool(plain_labels(labels.str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2").str.to_lowercase()).all())


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The ways in which accounts combine their roles. It does not say who has which, or how many."""

    columns: list[str]
    codes: Floats  # shaped (ways, columns), with -1 for an empty cell

    @classmethod
    def of(cls, frame: pl.DataFrame, columns: Columns) -> "Roles":
        codes = np.column_stack([column.codec.encode(frame[name]) for name, column in columns.items()])
        return cls(columns=list(columns), codes=np.unique(np.nan_to_num(codes, nan=-1), axis=0))

    def held(self, values: Values, rng: Rng, *, each_once: bool) -> Values:
        """Every row takes the nearest way. A way that then has none takes the nearest row that another can spare."""
        drawn = np.nan_to_num(np.column_stack([values[name] for name in self.columns]), nan=-1)
        distances = (drawn[:, None] != self.codes).sum(axis=2) + rng.random((len(drawn), len(self.codes))) / 2
        ways = distances.argmin(axis=1)
        for way in np.setdiff1d(np.arange(len(self.codes)), ways) if each_once else ():
            spare = np.flatnonzero(np.bincount(ways)[ways] > 1)
            if len(spare):
                ways[spare[distances[spare, way].argmin()]] = way
        codes = np.where(self.codes < 0, np.nan, self.codes)[ways]
        return dict(zip(self.columns, codes.T.copy(), strict=True))
