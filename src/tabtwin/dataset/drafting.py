"""The schema of several tables as a TOML file to edit, with the reason for each proposal."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from tabtwin.dataset.ownership import owner_line, ownership
from tabtwin.dataset.resolving import Dataset
from tabtwin.schema.spec import FORMAT, Link, Reference, Schema, TableSchema
from tabtwin.schema.toml_file import (
    PREAMBLE,
    cap_line,
    column_sections,
    comment,
    design_lines,
    order_lines,
    rules_section,
    table_heading,
)
from tabtwin.tables.names import outer_name

SEVERAL_OWNERS = "Several foreign keys lead to the person. For a privacy budget, take the one to whom a row is about:"


class Drafted(NamedTuple):
    own: Schema
    rules: list[str]  # that were found
    notes: list[str]


def related_toml(related: Dataset, drafts: Mapping[str, Drafted], lookups: list[str]) -> str:
    structure = related.structure
    parts = [f"{PREAMBLE}\nformat = {FORMAT}\nperson = {_text(structure.person)}  {comment(structure.reason)}\n"]
    undecided = ownership(related.schemas, structure.person).undecided
    for name, drafted in drafts.items():
        node = structure.nodes[name]
        own = related.schemas[name]
        lines = [table_heading(name), f"key = {_text(node.primary_key)}"]
        shown = [edge.link for edge in structure.shown_edges(name)]
        links = [link for link in related.schemas[name].links or [] if link in shown]
        entries = [
            f"  {_inline(link, structure.nodes[link.to].primary_key)},  {comment(link.reason)}" for link in links
        ]
        entries += [f"  {_referring(one)},  {comment(one.reason)}" for one in own.references if one.when or node.public]
        listed = ["links = [", *entries, "]"] if entries else ["links = []"]
        # A link through another cannot be declared, so that table's links are found again each time.
        lines += map(comment, listed) if node.borrowed else listed
        lines += _owner_lines(related.schemas[name].owner, undecided.get(name, []))
        lines += _use_lines(own, related.tables[name].frame.columns, is_lookup=name in lookups)
        parts.append(
            "\n".join(
                [*lines, cap_line(drafted.own) + design_lines(drafted.own.design) + order_lines(drafted.own.order)]
            )
        )
        if not node.public:
            parts += [
                *column_sections(drafted.own, name),
                rules_section(drafted.own.rules, drafted.rules, drafted.notes, name),
            ]
        else:
            parts += column_sections(own.own, name)
    return "\n".join(parts)


def _use_lines(own: TableSchema, columns: list[str], *, is_lookup: bool) -> list[str]:
    reason = f"  {comment(f'it belongs to {own.framework}')}" * bool(own.framework)
    lines = [f"{use} = true{reason}" for use in ("public", "empty") if getattr(own, use)]
    if is_lookup:
        lines.append(comment("public = true  # it looks like a lookup; this copies it"))
    if (own.public or is_lookup) and not own.framework:
        seen = own.seen_columns or list(map(outer_name, columns))
        lines.append(f"seen_columns = {_text(seen)}  {comment('no other is copied')}")
    return lines + [f"{key} = {_text(sql)}" for key in ("copy_rows", "keep_target_rows") if (sql := getattr(own, key))]


def _referring(reference: Reference) -> str:
    when = reference.when and _text(f'{reference.when[0]} = "{reference.when[1]}"')
    link = f"columns = {_text([reference.column])}, to = {_text(reference.to)}, at = {_text([reference.at])}"
    return f"{{ {link}, when = {when} }}" if when else f"{{ {link} }}"


def _owner_lines(declared: list[str] | None, undecided: list[Link]) -> list[str]:
    """The choices are only comments, since a budget may not rest on a guess at whom a row is about."""
    if declared:
        return [owner_line(declared)]
    choices = [f"{owner_line(link.columns)}  # to {link.to}" for link in undecided]
    return list(map(comment, [SEVERAL_OWNERS, *choices])) if choices else []


def _text(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON's texts and lists are TOML's too


def _inline(link: Link, key: list[str]) -> str:
    at = "" if link.at == key else f", at = {_text(link.at)}"
    return f"{{ columns = {_text(link.columns)}, to = {_text(link.to)}{at} }}"
