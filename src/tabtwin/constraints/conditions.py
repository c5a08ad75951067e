"""A table's constraints as conditions on the rows of a frame, each with ways to make a failing row meet it."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.constraints.stand_ins import neutral
from tabtwin.constraints.tokens import Sql
from tabtwin.tables.definitions import Check, ColumnDefinition, System, TableDefinition
from tabtwin.tables.names import inner_name

UUID = "(?i)^[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}$"
PATTERN_TRIES = 4
LONGEST_PADDING = 1_000
Change = Sequence[pl.Expr | pl.Series]  # new columns for the failing rows
Changes = Callable[[pl.DataFrame, Rng], Iterator[Change]]


@dataclass(frozen=True, kw_only=True)
class Condition:
    text: str
    columns: list[str]
    holds: Callable[[pl.DataFrame], pl.Series | None]  # None: only the database can tell
    edits: Changes = lambda rows, rng: iter(())  # small ones, tried before another row's values are taken
    replacements: Changes = lambda rows, rng: iter(())  # tried last
    # Tried first. Each takes all rows, and gives the places of any of them, with new columns for those.
    rearrangements: Sequence[Callable[[pl.DataFrame], tuple[Ints, pl.DataFrame]]] = ()

    def fails(self, frame: pl.DataFrame) -> pl.Series:
        result = self.holds(frame)
        if result is None or not (result.dtype == pl.Boolean or result.dtype.is_numeric()):
            return pl.repeat(False, frame.height, eager=True)
        return ~result.cast(pl.Boolean).fill_null(True)


def conditions_of(definition: TableDefinition) -> list[Condition]:
    own = [condition for column in definition.columns for condition in _of_column(column)]
    return own + [_of_check(check, definition.system) for check in definition.checks if check.columns]


def with_inputs(names: list[str], definition: TableDefinition) -> list[str]:
    """These columns by their inner names, and those that the generated ones among them are computed from."""
    formulas = [column.generated for column in definition.columns if column.generated and column.name in names]
    names = list(dict.fromkeys([*names, *Sql.of(" ".join(formulas), definition.system).columns(definition.names)]))
    return list(map(inner_name, names))


def _of_column(column: ColumnDefinition) -> Iterator[Condition]:
    name = inner_name(column.name)
    own = column.type
    cell = pl.col(name)
    text = cell.cast(pl.String)

    def condition(what: str, holds: pl.Expr, edit: pl.Expr | None = None) -> Condition:
        return Condition(
            text=f"{column.name} {what}",
            columns=[name],
            holds=lambda frame: frame.select(holds).to_series(),
            edits=lambda rows, rng: iter([] if edit is None else [[edit]]),
            replacements=lambda rows, rng: iter([[pl.lit(neutral(own)).alias(name)], [pl.lit(None).alias(name)]]),
        )

    if column.generated:
        return
    if not column.nullable:
        yield condition("is not null", cell.is_not_null())
    if own.length is not None:
        cut = text.str.head(own.length).str.strip_chars_end()
        yield condition(f"has at most {own.length} characters", text.str.len_chars() <= own.length, cut)
    if own.limits and (own.family == "decimal" or own.bits < 64 or own.unsigned):
        number = cell.cast(pl.Float64, strict=False)
        low, high = map(float, own.limits)
        yield condition(f"fits {own.native}", number.is_between(low, high), number.clip(low, high))
    if own.family == "enum":
        yield condition("is one of its labels", text.is_in(own.labels))
    if own.family == "uuid":
        yield condition("is a UUID", text.str.contains(UUID))


def _of_check(check: Check, system: System) -> Condition:
    from tabtwin.constraints.evaluation import evaluated  # sqlglot takes time to import

    columns = [inner_name(name) for name in check.columns]
    return Condition(
        text=check.sql if check.origin != "partitions" else "has a partition",
        columns=columns,
        holds=functools.partial(evaluated, check.sql, system),
        edits=functools.partial(_recased, columns if re.search(r"(?i)(low|upp)er\(|[lu]case\(", check.sql) else []),
        replacements=functools.partial(_replacements, check, system),
    )


def _recased(columns: list[str], rows: pl.DataFrame, rng: Rng) -> Iterator[Change]:
    for name in columns:
        if rows[name].dtype == pl.String:
            yield from ([own] for own in (rows[name].str.to_lowercase(), rows[name].str.to_uppercase()))


def _replacements(check: Check, system: System, rows: pl.DataFrame, rng: Rng) -> Iterator[Change]:
    """Values that the check itself suggests."""
    from sqlglot import exp

    from tabtwin.constraints.evaluation import PATTERNS, regex_of, tree_of
    from tabtwin.constraints.patterns import matching

    tree = tree_of(check.sql, system) or exp.Null()
    columns = [inner_name(name) for name in check.columns]
    constants = list(tree.find_all(exp.Literal))
    regexes = [regex_of(node, system) for node in tree.find_all(*PATTERNS) if node.expression.is_string]
    if len(columns) == 2 and rows[columns[0]].dtype == rows[columns[1]].dtype:
        yield [pl.col(columns[0]).alias(columns[1]), pl.col(columns[1]).alias(columns[0])]
    for name in columns:
        if rows[name].dtype == pl.String:
            made = (matching(regex, rows.height, rng) for regex in regexes * PATTERN_TRIES)
            yield from ([texts.alias(name)] for texts in made if texts is not None)
            lengths = [int(one.name) + more for one in constants if one.is_int for more in (0, 1, -1)]
            padded = (
                pl.col(name).str.pad_end(size, "0").str.head(size) for size in lengths if 0 < size < LONGEST_PADDING
            )
            yield from ([one] for one in padded)
        values = [None, *(one.name for one in constants), *(int(one.name) + 1 for one in constants if one.is_int)]
        yield from ([pl.lit(value).alias(name)] for value in values)
