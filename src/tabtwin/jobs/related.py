"""Reading several tables, and drafting their schema. Every job imports this, so it imports no model and no audit."""

import functools
from dataclasses import replace

from tabtwin.errors import about_table
from tabtwin.rules.related import find_copies, find_totals
from tabtwin.schema.from_database import constraint_notes
from tabtwin.schema.related.columns import invented_keys, own_columns
from tabtwin.schema.related.drafting import Drafted, related_toml
from tabtwin.schema.related.lookups import likely_lookups
from tabtwin.schema.related.resolving import Related, resolve_related
from tabtwin.schema.related.subsetting import closed, subsets_for
from tabtwin.schema.resolve import draft
from tabtwin.schema.spec import Schema
from tabtwin.tables.databases.address import address_of
from tabtwin.tables.sets.from_database import read_database
from tabtwin.tables.sets.reading import is_table_set, read_set
from tabtwin.tables.table import ReadOptions


def are_several(data: object, schema: Schema, reading: ReadOptions) -> bool:
    named = schema.person.columns if schema.person else []
    return is_table_set(
        data, reading, [*named, *(name.rpartition(".")[0] for name in named)], declared=bool(schema.tables)
    )


def read_related(data: object, schema: Schema, reading: ReadOptions, *, whole: bool = False) -> Related:
    """Unless the `whole` is asked for, a large database gives a sample of its people."""
    if address := address_of(data):
        public = [name for name, table in schema.tables.items() if table.public]
        subsetter = None if whole else functools.partial(subsets_for, schema)
        return resolve_related(
            closed(read_database(address, reading, public=public, subsetter=subsetter), schema), schema
        )
    return resolve_related(read_set(data, reading), schema)


def draft_related(related: Related) -> str:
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
    return related_toml(related, drafts, likely_lookups(related))
