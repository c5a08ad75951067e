"""The user's own analyses on several tables. Each runs on one table, joined with the parents that it names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.analysis.formula import parse_formula
from tabtwin.auditing.alignment import align
from tabtwin.auditing.related.flattening import PERSON, Three, with_people
from tabtwin.auditing.utility.analyses import AnalysisResult, run_analysis
from tabtwin.dataset.along_links import cells_at_rows
from tabtwin.dataset.matching import follow
from tabtwin.dataset.resolving import Dataset
from tabtwin.errors import TabtwinError, listing, unknown
from tabtwin.public_types import Analysis
from tabtwin.rules.related import ancestors
from tabtwin.schema.design import ROLES
from tabtwin.schema.spec import ColumnSchema, Design, Person, Schema
from tabtwin.tables.table import Layout, Table

Reached = dict[str, tuple[list[str], str]]  # for each name, the path to its table and its column there


def check_names(analysis: Analysis, layouts: Mapping[str, Layout]) -> None:
    """This reads no row, so it may refuse a run under a budget too."""
    known = [name for table, own in layouts.items() for one in own.whole_names() for name in (f"{table}.{one}", one)]
    for name in parse_formula(analysis).columns if isinstance(analysis, str) else ():
        if name not in known and name.rpartition(".")[2] not in known:  # a parent may be named by its foreign key
            raise unknown("column", name, known)


def run_joined(analysis: Analysis, three: Three, default: str, seed: int) -> AnalysisResult:
    """A function names no column, so it gets the `default` table with all that its parents have."""
    name, reached = joined_table(analysis, three[0], default)
    design = _design_columns(three[0], name)
    reached |= {title: place for places in design.values() for title, place in places.items()}
    train, twin, holdout = (_joined(one, name, reached, side) for one, side in zip(three, "abc", strict=True))
    schema = replace(joined_schema(three[0], name, reached), design=_design(design))
    return run_analysis(analysis, align(train, twin, holdout, schema), np.random.default_rng(seed))


def joined_table(analysis: Analysis, real: Dataset, default: str) -> tuple[str, Reached]:
    """The table nearest to the people from which all of a formula's columns can be reached."""
    if not isinstance(analysis, str):
        own = _reached(real, default)
        return default, {name: place for name, place in own.items() if ("." in name) == bool(place[0])}
    names = parse_formula(analysis).columns
    check_names(analysis, real.layouts)
    structure = real.structure
    options = {name: _reached(real, name) for name in structure.shown if not structure.nodes[name].public}
    fitting = [name for name, own in options.items() if own.keys() >= set(names)]
    ends = {name: {structure.end_of(name, path) for path in ancestors(structure, name).values()} for name in fitting}
    tops = [name for name in fitting if (ends[name] - {name}).isdisjoint(fitting)]
    if len(tops) != 1:
        cause = f"It fits each of {listing(tops)}" if tops else "No table has its columns, in itself and its parents"
        raise TabtwinError(f"The analysis {analysis!r} cannot be used. {cause}. Name them as TABLE.COLUMN.")
    return tops[0], {name: options[tops[0]][name] for name in names}


def _design_columns(real: Dataset, name: str) -> dict[str, Reached]:
    """For each role, the columns of a survey's design that the table's rows have. The weight is the nearest one."""
    found: dict[str, Reached] = {role: {} for role in ROLES}
    for title, path in {name: [], **ancestors(real.structure, name)}.items():
        design = real.schemas[real.structure.end_of(name, path)].own.design
        for role in (role for role in ROLES if role == "strata" or not found[role]):
            found[role] |= {f"{title}.{one}" if path else one: (path, one) for one in getattr(design, role)}
    return found


def _design(columns: dict[str, Reached]) -> Design:
    return Design(**{role: list(columns[role]) for role in ROLES}, totals={})


def weighted_rows(datasets: Sequence[Dataset], name: str) -> tuple[list[Table], Schema]:
    """A table's own columns in each dataset, with those of its design."""
    real = datasets[0]
    node = real.structure.nodes[name]
    design = _design_columns(real, name)
    own = [one for one in real.tables[name].frame.columns if one not in (*node.primary_key, *node.linked)]
    reached: Reached = {one: ([], one) for one in own}
    reached |= {title: place for places in design.values() for title, place in places.items()}
    schema = replace(joined_schema(real, name, reached), design=_design(design))
    return [_joined(one, name, reached, "a") for one in datasets], schema


def _reached(real: Dataset, name: str) -> Reached:
    """A bare name is the nearest table's."""
    reached: Reached = {}
    for title, path in {name: [], **ancestors(real.structure, name)}.items():
        for column in real.tables[real.structure.end_of(name, path)].frame.columns:
            reached.setdefault(column, (path, column))
            reached.setdefault(f"{title}.{column}", (path, column))
    return reached


def joined_schema(real: Dataset, name: str, reached: Reached) -> Schema:
    declared = {
        one: real.schemas[real.structure.end_of(name, path)].own.columns.get(own)
        for one, (path, own) in reached.items()
    }
    columns = {one: column for one, column in declared.items() if column}
    return Schema(columns | {PERSON: ColumnSchema("identifier")}, person=Person([PERSON]))


def _joined(dataset: Dataset, name: str, reached: Reached, side: str) -> Table:
    columns = []
    layouts = []
    for title, (path, column) in reached.items():
        table = dataset.tables[dataset.structure.end_of(name, path)]
        if column in table.frame:
            rows = follow(dataset.parents, path, np.arange(dataset.size(name)))
            columns.append(cells_at_rows(table.frame[column], rows).alias(title))
            layouts.append(replace(table.layout[column], name=title))
    return with_people(Table(pl.DataFrame(columns), Layout(layouts)), dataset.people_of(name), side)
