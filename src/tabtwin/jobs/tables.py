"""Jobs that only read: draft a schema, measure associations."""

from dataclasses import replace

from tabtwin.arrays import Floats
from tabtwin.association import association_matrix
from tabtwin.columns.column import build_columns, encode
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.columns.observed import Observed
from tabtwin.dataset.columns import invented_keys, own_columns
from tabtwin.dataset.description import proposal
from tabtwin.dataset.drafting import Drafted, related_toml
from tabtwin.dataset.lookups import likely_lookups
from tabtwin.dataset.reading import read_dataset
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.source import Source
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import about_table, warn
from tabtwin.io.formats import as_table
from tabtwin.linked.history_rows import found_across
from tabtwin.losses import LONE_TABLE
from tabtwin.public_types import Data, Names, OrderArgument, PersonArgument, SchemaSource, Tables
from tabtwin.rules.related import find_copies, find_totals
from tabtwin.rules.selection import select_rules
from tabtwin.schema.design import proposal as design_proposal
from tabtwin.schema.design import with_design
from tabtwin.schema.from_database import constraint_notes
from tabtwin.schema.people import people_of
from tabtwin.schema.resolve import draft, resolve
from tabtwin.schema.spec import INVENTED, Schema
from tabtwin.schema.toml_file import declared_schema, to_toml
from tabtwin.tables.table import ReadOptions


def draft_schema(
    data: Data | Tables,
    *,
    schema: SchemaSource | None = None,
    person: PersonArgument | None = None,
    order: OrderArgument | None = None,
    weight: Names | None = None,
    strata: Names | None = None,
    cluster: str | None = None,
    text: Names = (),
    public: Names = (),
    exclude: Names = (),
    reading: ReadOptions | None = None,
) -> str:
    """Say what tabtwin understands of each column, and why.

    Args:
        data: A frame, a file's path, or several tables, whose keys and links it then proposes.
        schema: What is declared already.
        person: As for `fit`.
        order: As for `fit`.
        weight: As for `fit`.
        strata: As for `fit`.
        cluster: As for `fit`.
        text: As for `fit`.
        public: As for `fit`.
        exclude: As for `fit`.
        reading: How to read a file.

    Returns:
        The text of a TOML file to edit. It holds real labels and extremes.

    Example:
        >>> "[columns.age]" in tabtwin.draft_schema(tabtwin.example_table(300))
        True
    """
    source = Source.of(
        data,
        with_design(declared_schema(schema, person, order, public, text=text), weight, strata, cluster),
        (reading or ReadOptions()).excluding(exclude),
    )
    source.note_unused()
    dataset = read_dataset(source)
    if not source.schema.design.columns and (note := design_proposal(dataset.layouts)):
        warn(note)
    return _draft_lone(dataset.whole_table(LONE_TABLE), source.schema) if source.is_lone else _draft_related(dataset)


def _draft_lone(whole: WholeTable, declared: Schema) -> str:
    frame = whole.table.frame
    columns = build_columns(frame, whole.schema)
    people = people_of(frame, whole.schema)
    values = encode(frame, columns)
    rules = select_rules(Observed.of(values, people), columns, whole.schema.rules, least=ColumnSettings().min_count)
    drafted = draft(whole.table, whole.schema).columns
    for name, column in columns.items():
        if column.kind == "number" and column.grid and drafted[name].decimals is None:
            drafted[name] = replace(drafted[name], decimals=column.grid.decimals)
    texts = [rule.text for rule in [*rules.all, *found_across(whole, columns, rules)]]
    return to_toml(
        replace(whole.schema, columns=declared.columns | drafted),
        texts,
        constraint_notes(whole.table.layout.definition),
    )


def _draft_related(related: Dataset) -> str:
    drafts = {}
    for name in related.structure.shown:
        node = related.structure.nodes[name]
        own = related.schemas[name].own
        rules = []
        with about_table(name):
            if not node.public:
                rules = [rule.text for rule in find_copies(related, name)] + [
                    rule.text for rule in find_totals(related, name)
                ]
                if resolved := own_columns(related, name, without=[]):
                    columns = draft(*resolved).columns
                    for key in (set(invented_keys(related, name)) & columns.keys()) - own.columns.keys():
                        columns[key] = replace(columns[key], reason="it is a key")
                    own = replace(own, columns=own.columns | columns, rules=resolved[1].rules)
        drafts[name] = Drafted(own, rules, constraint_notes(related.tables[name].layout.definition))
    lookups = likely_lookups(related)
    for line in proposal(related, lookups):
        warn(line)
    return related_toml(related, drafts, lookups)


def mixed_matrix(data: Data, *, schema: SchemaSource | None = None) -> Floats:
    """Measure the association of each pair of columns: Spearman's rho, Cramér's V or CMCD, by their kinds.

    Args:
        data: A frame, or a file's path.
        schema: Declares kinds that would otherwise be inferred.

    Returns:
        A square matrix, in the columns' order. Identifiers and free text are left out.

    Example:
        >>> import polars as pl
        >>> tabtwin.mixed_matrix(pl.DataFrame({"x": [1.5, 2.5, 3.5, 4.5], "g": ["a", "a", "b", "b"]})).tolist()
        [[1.0, 0.8], [0.8, 1.0]]
    """
    table, resolved = resolve(as_table(data), declared_schema(schema))
    columns = [column for column in build_columns(table.frame, resolved).values() if column.kind not in INVENTED]
    values = [column.quantities(column.codec.encode(table.frame[column.name])) for column in columns]
    return association_matrix(values, [column.grid is None for column in columns])
