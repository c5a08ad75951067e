"""A model of related tables in words and as plain data."""

import dataclasses
from typing import Any

from tabtwin.arguments import argument
from tabtwin.errors import listing
from tabtwin.linked.related.model import Member, RelatedModel
from tabtwin.model import description
from tabtwin.model.storage.document import FORMAT
from tabtwin.rules.kinds import DERIVED
from tabtwin.schema.related.constraints import IN_DATABASE
from tabtwin.schema.related.lookups import likely_lookups
from tabtwin.schema.related.resolving import Related, describe_person
from tabtwin.schema.related.structure import Edge, Structure
from tabtwin.schema.spec import DECLARED
from tabtwin.wording import aligned_rows


def summarise(model: RelatedModel) -> dict[str, Any]:
    structure = model.structure
    tables = {
        name: {
            "rows": member.rows,
            "public": structure.nodes[name].public,
            "key": structure.nodes[name].key,
            "order": member.order,
            "links": [dataclasses.asdict(edge.link) | {"role": edge.role} for edge in _shown_edges(structure, name)],
            "columns": _columns(member),
            "rules": member.rules,
            "suppressed": member.suppressed,
        }
        for name, member in model.shown.items()
    }
    return {
        "format": FORMAT,
        "method": model.method,
        "person": structure.person,
        "people": model.people,
        "tables": tables,
        "rules": model.rules,
        "privacy": model.guarantee.to_dict() if model.guarantee else None,
        "holds": _holds(model),
    }


def _shown_edges(structure: Structure, name: str) -> list[Edge]:
    return [edge for edge in structure.nodes[name].edges if not structure.nodes[edge.link.to].hidden]


def _columns(member: Member) -> dict[str, Any]:
    columns = description.summarise(member.model.table)["columns"] if member.model else {}
    return {name: column for name, column in columns.items() if not name.startswith(DERIVED)}


def _holds(model: RelatedModel) -> list[str]:
    public = [name for name, node in model.structure.nodes.items() if node.public]
    return [
        description.private_holds(model.guarantee) if model.guarantee else description.HOLDS,
        *([f"The exception is the public tables, which it holds whole: {listing(public)}."] * bool(public)),
    ]


def describe(model: RelatedModel) -> str:
    summary = summarise(model)
    people = f"People: {model.people:,}{' (a noisy count)' * bool(model.guarantee)}"
    lines = [f"Method: {model.method}", people, describe_person(model.structure)]
    for name, table in summary["tables"].items():
        entries = [f"Key: {listing(table['key']) or 'none'}"]
        entries += [f"Link: {listing(link['columns'])} -> {link['to']} ({link['role']})" for link in table["links"]]
        entries += [f"Order: {table['order']}"] * bool(table["order"])
        entries += aligned_rows([[own, column["kind"], column["values"]] for own, column in table["columns"].items()])
        entries += [
            *(f"Rule: {text}" for text in table["rules"]),
            *(f"Suppressed: {text}" for text in table["suppressed"]),
        ]
        lines += [
            "",
            f"{name} ({table['rows']:,} rows{', public' * table['public']})",
            *(f"  {entry}" for entry in entries),
        ]
    privacy = model.guarantee.lines() if model.guarantee else [description.NO_BUDGET]
    for title, entries in {"Privacy": privacy, f"The file (format {FORMAT})": summary["holds"]}.items():
        lines += ["", title, *(line for entry in entries for line in description.indented(entry))]
    return "\n".join(lines)


def structure_lines(related: Related, *, only_found: bool = False) -> list[str]:
    """What was taken for the person and the links, and what is or could be public."""
    structure = related.structure
    lines = [] if only_found and structure.reason == "as declared" else [describe_person(structure)]
    edges = [edge for name in structure.shown for edge in _shown_edges(structure, name)]
    if found := [edge.name for edge in edges if edge.link.reason not in (DECLARED, IN_DATABASE)]:
        lines.append(f"Links that were found: {'; '.join(found)}. To change them, edit the draft of `tabtwin schema`.")
    public = [name for name, node in structure.nodes.items() if node.public]
    if public and not only_found:
        lines.append(f"Copied as they are, being public: {listing(public)}.")
    pointed_at = [edge.link.to for edge in edges if edge.table in public and edge.link.to not in public]
    if pointed_at:
        names = listing(dict.fromkeys(pointed_at))
        lines.append(f"A public table points at {names}, so those keys are kept. The rest of each row is invented.")
    if lookups := likely_lookups(related):
        option = argument("public", ",".join([*public, *lookups]))
        lines.append(f"These look like lookups, but were replaced: {listing(lookups)}. To copy them, give {option}.")
    return lines
