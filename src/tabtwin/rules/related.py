"""Rules across tables that leave nothing to draw: a value that is copied from a parent, and a total of children."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.dataset.along_links import (
    cells_at_rows,
    child_counts,
)
from tabtwin.dataset.matching import comparable, follow
from tabtwin.dataset.numberings import find_numberings
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.structure import Edge, Structure
from tabtwin.errors import TabtwinError
from tabtwin.losses import lose
from tabtwin.rules.discovery import MOSTLY
from tabtwin.rules.formulas import Name
from tabtwin.rules.kinds import DERIVED, Formula, quoted, with_share
from tabtwin.rules.language import TOKEN, is_total, without_share
from tabtwin.rules.totals import (
    ROUNDING,
    Factor,
    LinkedNumbers,
    Operand,
    Total,
    as_total,
    formulas_with_totals,
    parse_total,
    summed,
    sums_over,
)

FEWEST_ROWS = 8
EVIDENCE = 12.0  # in nats
PROBE_ROWS = 100
MOST_FACTORS = 12
MOST_SUMS = 92  # over one link: with 12 factors, all their pairs
MOST_OPERANDS = 200
MOST_ANCESTORS = 12
TOTAL_FORMS = (
    "A total is written `total = sum(lines.qty * lines.price) + shipping` or `size = count(lines)`, of numbers in a "
    "table that points at this one."
)


@dataclass(frozen=True, kw_only=True)
class Copied:
    text: str
    column: str
    path: list[str]
    source: str
    share: float | None = None  # of the filled cells, where the column is drawn too; None if it is a copy in full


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
    return re.sub(r"[\s`]", "", without_share(text)[0])


def is_about(text: str, rules: list[Copied] | list[Total]) -> bool:
    return any(_plain(text) == _plain(rule.text) for rule in rules)


def _own(related: Dataset, name: str) -> list[str]:
    node = related.structure.nodes[name]
    taken = {*node.linked, *node.primary_key, *related.schemas[name].own.named("drop")}
    taken |= {at for edge in related.structure.into(name) for at in edge.link.at}
    return [column for column in related.tables[name].frame.columns if column not in taken]


def find_copies(related: Dataset, name: str) -> list[Copied]:
    """A copy in full goes before one that only most rows have."""
    choices = related.schemas[name].own.rules
    table = related.tables[name]
    found: dict[str, Copied] = {}
    columns = [column for column in _own(related, name) if choices.keep or _is_varied(table.frame[column])]
    for title, path in ancestors(related.structure, name).items():
        end = related.structure.end_of(name, path)
        rows = follow(related.parents, path, np.arange(table.frame.height))
        for column, source in itertools.product(columns, _own(related, end)):
            own = table.frame[column]
            theirs = related.tables[end].frame[source]
            is_alike = own.dtype == theirs.dtype or (own.dtype.is_numeric() and theirs.dtype.is_numeric())
            if not is_alike or (column in found and found[column].share is None):
                continue
            rule = Copied(text=f"{quoted(column)} = {title}.{quoted(source)}", column=column, path=path, source=source)
            declared = [without_share(text)[1] for text in choices.keep if is_about(text, [rule])]
            is_off = column in choices.off or any(is_about(text, [rule]) for text in choices.off)
            if declared == [1]:
                found[column] = rule
                _note_breaks(rule.text, rows_that_break(rule, related, name))
            elif declared or (choices.discover and not is_off and _may_be_copy(own, theirs, rows)):
                if not (declared or rows_that_break(rule, related, name)) and _is_varied(own):
                    found[column] = rule
                elif column not in found and (
                    usual := _usual_copy(rule, own, cells_at_rows(theirs, rows), bool(declared))
                ):
                    found[column] = usual
    return list(found.values())


def _note_breaks(text: str, broken: int) -> None:
    if broken:
        lose("values", f"{broken:,} real row(s) break the declared rule {text}. The twin keeps it in every row.")


def _may_be_copy(own: pl.Series, theirs: pl.Series, rows: Ints) -> bool:
    is_equal = own.head(PROBE_ROWS) == cells_at_rows(theirs, rows[:PROBE_ROWS])
    return 2 * is_equal.sum() >= is_equal.count()


def _usual_copy(rule: Copied, own: pl.Series, theirs: pl.Series, is_declared: bool) -> Copied | None:
    """Of a label or a text. A number or a date that is mostly a copy is a rule within its row, which others can use."""
    is_equal = (own == theirs).drop_nulls()
    if own.dtype.is_numeric() or own.dtype.is_temporal() or not len(is_equal):
        return None
    share = 1 - float(f"{1 - is_equal.sum() / len(is_equal):.2g}")
    cells = own.filter(own.is_not_null() & theirs.is_not_null())
    shares = cells.alias("value").unique_counts().to_numpy() / len(cells)
    is_believed = share >= MOSTLY and 1 - share <= (1 - shares @ shares) / 5 and len(cells) >= 3 * FEWEST_ROWS
    if not (is_declared or (is_believed and _is_varied(cells))):
        return None
    return replace(rule, text=with_share(rule.text, share) if share < 1 else rule.text, share=share)


def in_full(copies: Sequence[Copied]) -> list[str]:
    """The columns that are not drawn."""
    return [rule.column for rule in copies if rule.share is None]


def through_copies(text: str, copies: Sequence[Copied]) -> str:
    """A rule's text, with each column that is a copy named as its source, which is known when a row is drawn."""
    sources = {quoted(rule.column): rule.text.rpartition(" = ")[2] for rule in copies if rule.share is None}
    sources |= {f"`{name}`": source for name, source in sources.items()}
    return TOKEN.sub(lambda token: sources.get(token[0], token[0]), text)


def _is_varied(values: pl.Series) -> bool:
    """Whether so many values would not be met by chance."""
    shares = values.alias("value").unique_counts().to_numpy() / max(len(values), 1)
    return bool(len(values) >= FEWEST_ROWS and -len(values) * np.log(shares @ shares) > EVIDENCE)


def _linked_numbers(related: Dataset) -> LinkedNumbers:
    @functools.cache
    def numbers(table: str, column: str) -> Floats:
        return related.tables[table].frame[column].cast(pl.Float64, strict=False).to_numpy()

    sizes = {name: table.frame.height for name, table in related.tables.items()}
    return LinkedNumbers(structure=related.structure, sizes=sizes, parents=related.parents, numbers=numbers)


def _numeric(related: Dataset, name: str) -> list[str]:
    return [column for column in _own(related, name) if related.tables[name].frame[column].dtype.is_numeric()]


def _amounts(related: Dataset, name: str) -> list[str]:
    """A sum of a numbering only counts the rows, and a survey's weights change once they are drawn."""
    taken = {*(one.column for one in find_numberings(related, name)), *related.schemas[name].own.design.weight}
    return [column for column in _numeric(related, name) if column not in taken]


def _inherited(related: Dataset, name: str, *, without: str | None = None) -> dict[str, Factor]:
    """The numbers of a row's ancestors by their names in a rule, but for those that the link `without` leads to."""
    return {
        f"{title}.{quoted(column)}": Factor(column=column, path=path)
        for title, path in ancestors(related.structure, name).items()
        if path[0] != without
        for column in _numeric(related, related.structure.end_of(name, path))
    }


def _factors(
    related: Dataset, name: str, numbers: Callable[[Dataset, str], list[str]] = _numeric
) -> dict[str, dict[str, Factor]]:
    """For each link whose rows can be added up, the numbers that those rows have or lead to."""
    nodes = related.structure.nodes
    return {
        edge.name: {f"{edge.table}.{quoted(column)}": Factor(column=column) for column in numbers(related, edge.table)}
        | _inherited(related, edge.table, without=edge.name)
        for edge in related.structure.into(name)
        if edge.role in ("owner", "choice", "implied") and nodes[edge.table].scales == nodes[name].scales
    }


def find_totals(related: Dataset, name: str) -> list[Total]:
    choices = related.schemas[name].own.rules
    linked = _linked_numbers(related)
    found = {rule.column: rule for text in choices.keep if is_total(text) for rule in [_parsed(text, related, name)]}
    for rule in found.values():
        _note_breaks(rule.text, linked.broken(name, rule) if rule.share == 1 else 0)
    own = {column: linked.numbers(name, column) for column in _numeric(related, name) if column not in choices.off}
    if not (choices.discover and own and related.size(name) >= FEWEST_ROWS):
        return list(found.values())
    operands = [
        operand
        for edge, factors in _factors(related, name, _amounts).items()
        if (child_counts(related.parents[edge], related.size(name)) > 1).any()
        for operand in sums_over(edge, related.structure.edges[edge].table, _some(factors), MOST_SUMS)
    ]
    values: dict[str, Floats] = {}
    for operand in operands:
        sums = linked.of(name, operand)
        error = ROUNDING * np.maximum(child_counts(related.parents[str(operand.edge)], len(sums)), 1)
        plain = [column for column in own if (np.abs(np.nan_to_num(own[column]) - sums) <= error).all()]
        for column in plain:
            if column not in found and _is_varied(pl.Series(own[column].round(2))):
                formula = Formula(f"{quoted(column)} = {quoted(operand.name)}", column, [Name(operand.name)])
                found[column] = as_total(formula, [operand])
        if not plain and len(values) < MOST_OPERANDS:  # else the row's own column stands for it in a formula
            values[operand.name] = sums
    if values and own.keys() - found.keys():
        above = _above(related, name)[:MOST_FACTORS]
        values |= {operand.name: linked.of(name, operand) for operand in above}
        for formula in formulas_with_totals(own, values, list(found.values()), ColumnSettings().min_count):
            found[formula.column] = _at_its_share(as_total(formula, [*operands, *above]), linked, name)
    is_off = [rule for rule in found.values() if any(is_about(text, [rule]) for text in choices.off)]
    return [rule for rule in found.values() if rule not in is_off]


def _some(factors: dict[str, Factor]) -> dict[str, Factor]:
    return dict(itertools.islice(factors.items(), MOST_FACTORS))


def _above(related: Dataset, name: str) -> list[Operand]:
    return [Operand(name=DERIVED + text, factors=[factor]) for text, factor in _inherited(related, name).items()]


def _at_its_share(rule: Total, linked: LinkedNumbers, name: str) -> Total:
    broken = linked.broken(name, rule)
    if broken < ColumnSettings().min_count:
        return rule
    share = 1 - float(f"{broken / np.count_nonzero(~np.isnan(linked.numbers(name, rule.column))):.2g}")
    return replace(rule, text=with_share(rule.text, share), share=share)


def _parsed(text: str, related: Dataset, name: str) -> Total:
    def sum_of(function: str, argument: str) -> Operand:
        wanted = [_plain(part) for part in argument.split("*")]
        for edge, factors in _factors(related, name).items():
            table = related.structure.edges[edge].table
            known = {_plain(own): own for own in factors}
            if function == "count" and wanted == [_plain(table)]:
                return summed(edge, table, {})
            if function == "sum" and len(set(wanted)) == len(wanted) and set(wanted) <= known.keys():
                return summed(edge, table, {known[part]: factors[known[part]] for part in wanted})
        raise TabtwinError(f"{function}({argument[:100]}) is not known.")

    try:
        return parse_total(text, _numeric(related, name), _above(related, name), sum_of)
    except TabtwinError as error:
        cause = str(error).rpartition("cannot be used. ")[2]
        raise TabtwinError(f"The rule {text[:200]!r} cannot be used. {cause} {TOTAL_FORMS}") from None


def rows_that_break(rule: Copied | Total, related: Dataset, name: str) -> int:
    """None do where a column is lacking, or where only a share of the rows is to keep the rule."""
    table = related.tables[name]
    if isinstance(rule, Total):
        try:
            return _linked_numbers(related).broken(name, rule) if rule.share == 1 else 0
        except pl.exceptions.ColumnNotFoundError:
            return 0
    parent = related.tables[related.structure.end_of(name, rule.path)]
    if rule.share is not None or rule.column not in table.frame or rule.source not in parent.frame:
        return 0
    own, theirs = comparable(table, rule.column, parent, rule.source)
    rows = follow(related.parents, rule.path, np.arange(table.frame.height))
    return int(own.ne_missing(cells_at_rows(theirs, rows)).sum())
