"""Rules across tables that leave nothing to draw: a value that is copied from a parent, and a total of children."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints
from tabtwin.dataset.along_links import (
    cells_at_rows,
    child_counts,
    child_sums,
)
from tabtwin.dataset.matching import comparable, follow
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.structure import Edge, Structure
from tabtwin.errors import TabtwinError
from tabtwin.losses import lose
from tabtwin.rules.kinds import quoted

FEWEST_ROWS = 8
EVIDENCE = 12.0  # in nats
MOST_FACTORS = 12
MOST_ANCESTORS = 12
ROUNDING = 0.0051  # of each of a total's terms
TOTAL = re.compile(r"(?P<column>.+?)=(?P<function>sum|count)\((?P<terms>.+)\)")


@dataclass(frozen=True, kw_only=True)
class Copied:
    text: str
    column: str
    path: list[str]
    source: str


@dataclass(frozen=True, kw_only=True)
class Total:
    """`column` is the sum, over the rows that point at this one, of the product of their `factors`."""

    text: str
    column: str
    edge: str
    factors: list[str]


def ancestors(structure: Structure, name: str) -> dict[str, list[str]]:
    """The path to each row that a row leads to, the nearest first, by the name that its columns get in a rule."""
    found: dict[str, list[str]] = {}
    paths: list[tuple[list[str], str]] = [([], name)]
    for path, end in paths:
        edges = [edge for edge in structure.nodes[end].edges if edge.role in ("owner", "choice")]
        for edge in edges:
            is_alone = path or [one.link.to for one in edges].count(edge.link.to) == 1
            title = edge.link.to if is_alone else "+".join(edge.link.columns)
            if title not in found and len(found) < MOST_ANCESTORS:
                found[title] = [*path, edge.name]
                paths.append((found[title], edge.link.to))
    return found


def agreement_text(structure: Structure, edge: Edge) -> str:
    assert edge.agreement
    own, theirs = (
        " -> ".join("+".join(structure.edges[name].link.columns) for name in path) or "the row itself"
        for path in (edge.agreement.own, [edge.name, *edge.agreement.theirs])
    )
    if edge.role == "root":
        return f"{theirs} is the root of {own}"
    return f"{theirs} and {own} lead to the same row of {structure.end_of(edge.table, edge.agreement.own)}"


def _plain(text: str) -> str:
    return re.sub(r"[\s`]", "", text)


def is_total(text: str) -> bool:
    return TOTAL.fullmatch(_plain(text)) is not None


def is_about(text: str, rules: list[Copied] | list[Total]) -> bool:
    return any(_plain(text) == _plain(rule.text) for rule in rules)


def _own(related: Dataset, name: str) -> list[str]:
    node = related.structure.nodes[name]
    taken = {*node.linked, *node.primary_key, *related.schemas[name].own.named("drop")}
    taken |= {at for edge in related.structure.into(name) for at in edge.link.at}
    return [column for column in related.tables[name].frame.columns if column not in taken]


def find_copies(related: Dataset, name: str) -> list[Copied]:
    choices = related.schemas[name].own.rules
    table = related.tables[name]
    found: dict[str, Copied] = {}
    columns = [column for column in _own(related, name) if choices.keep or _is_varied(table.frame[column])]
    for title, path in ancestors(related.structure, name).items():
        end = related.structure.end_of(name, path)
        rows = follow(related.parents, path, np.arange(table.frame.height))
        for column, source in itertools.product(columns, _own(related, end)):
            rule = Copied(text=f"{quoted(column)} = {title}.{quoted(source)}", column=column, path=path, source=source)
            is_declared = any(is_about(text, [rule]) for text in choices.keep)
            is_off = (
                not choices.discover or column in choices.off or any(is_about(text, [rule]) for text in choices.off)
            )
            own = table.frame[column]
            theirs = related.tables[end].frame[source]
            is_alike = own.dtype == theirs.dtype or (own.dtype.is_numeric() and theirs.dtype.is_numeric())
            if column in found or not is_alike or (is_off and not is_declared):
                continue
            if not (is_declared or own.head(FEWEST_ROWS).eq_missing(cells_at_rows(theirs, rows[:FEWEST_ROWS])).all()):
                continue
            broken = rows_that_break(rule, related, name)
            if is_declared and broken:
                lose(
                    "values",
                    f"{broken:,} real row(s) break the declared rule {rule.text}. The twin keeps it in every row.",
                )
            if is_declared or (not broken and _is_varied(own)):
                found[column] = rule
    return list(found.values())


def _is_varied(values: pl.Series) -> bool:
    """Whether so many values would not be met by chance."""
    shares = values.alias("value").unique_counts().to_numpy() / max(len(values), 1)
    return bool(len(values) >= FEWEST_ROWS and -len(values) * np.log(shares @ shares) > EVIDENCE)


def find_totals(related: Dataset, name: str) -> list[Total]:
    choices = related.schemas[name].own.rules
    frame = related.tables[name].frame
    numbers = [column for column in _own(related, name) if frame[column].dtype.is_numeric()]
    found: dict[str, Total] = {}
    for edge in related.structure.into(name):
        is_drawn_apart = related.structure.nodes[edge.table].scales != related.structure.nodes[name].scales
        if edge.role not in ("owner", "choice", "implied") or is_drawn_apart:
            continue
        counts = child_counts(related.parents[edge.name], frame.height)
        for factors, sums in _sums(related, edge):
            for column in numbers:
                terms = " * ".join(f"{edge.table}.{quoted(factor)}" for factor in factors)
                text = f"{quoted(column)} = {f'sum({terms})' if factors else f'count({edge.table})'}"
                rule = Total(text=text, column=column, edge=edge.name, factors=factors)
                broken = _off(frame[column], sums, counts)
                if any(is_about(text, [rule]) for text in choices.keep):
                    found[column] = rule
                    if broken:
                        lose(
                            "values",
                            f"{broken:,} real row(s) break the declared rule {text}. The twin keeps it in every row.",
                        )
                elif choices.discover and not broken and (counts > 1).any() and _is_varied(frame[column].round(2)):
                    is_off = column in choices.off or any(is_about(text, [rule]) for text in choices.off)
                    found = found if is_off else {column: rule} | found
    if unmet := [text for text in choices.keep if is_total(text) and not is_about(text, list(found.values()))]:
        raise TabtwinError(
            f"The rule {unmet[0][:200]!r} cannot be used. A total is written `total = sum(lines.qty * lines.price)` or "
            "`size = count(lines)`, of numbers in a table that points at this one."
        )
    return list(found.values())


def _sums(related: Dataset, edge: Edge) -> Iterator[tuple[list[str], Floats]]:
    frame = related.tables[edge.table].frame
    numbers = [column for column in _own(related, edge.table) if frame[column].dtype.is_numeric()][:MOST_FACTORS]
    for factors in [(), *itertools.permutations(numbers, 1), *itertools.permutations(numbers, 2)]:
        yield list(factors), _sum_of(related, edge, factors)


def _sum_of(related: Dataset, edge: Edge, factors: Sequence[str]) -> Floats:
    frame = related.tables[edge.table].frame
    values = [frame[factor].cast(pl.Float64, strict=False).to_numpy() for factor in factors]
    return child_sums(
        np.prod([np.ones(frame.height), *values], axis=0), related.parents[edge.name], related.size(edge.link.to)
    )


def _off(totals: pl.Series, sums: Floats, counts: Ints) -> int:
    own = totals.cast(pl.Float64, strict=False).fill_null(0).to_numpy()
    return int(np.count_nonzero(np.abs(own - sums) > ROUNDING * np.maximum(counts, 1)))


def rows_that_break(rule: Copied | Total, related: Dataset, name: str) -> int:
    """None do where a column is lacking."""
    table = related.tables[name]
    if isinstance(rule, Total):
        edge = related.structure.edges[rule.edge]
        if rule.column not in table.frame or not set(rule.factors) <= set(related.tables[edge.table].frame.columns):
            return 0
        counts = child_counts(related.parents[edge.name], table.frame.height)
        return _off(table.frame[rule.column], _sum_of(related, edge, rule.factors), counts)
    parent = related.tables[related.structure.end_of(name, rule.path)]
    if rule.column not in table.frame or rule.source not in parent.frame:
        return 0
    own, theirs = comparable(table, rule.column, parent, rule.source)
    rows = follow(related.parents, rule.path, np.arange(table.frame.height))
    return int(own.ne_missing(cells_at_rows(theirs, rows)).sum())
