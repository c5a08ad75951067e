"""The schema of several tables as a TOML file to edit, with the reason for each proposal."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import tomli_w

from tabtwin.schema.related.resolving import Related
from tabtwin.schema.spec import FORMAT, Link, Schema
from tabtwin.schema.toml_file import PREAMBLE, cap_line, column_sections, comment, order_lines, rules_section


class Drafted(NamedTuple):
    own: Schema
    rules: list[str]  # that were found
    notes: list[str]


def related_toml(related: Related, drafts: Mapping[str, Drafted], lookups: list[str]) -> str:
    structure = related.structure
    parts = [f"{PREAMBLE}\nformat = {FORMAT}\nperson = {_text(structure.person)}  {comment(structure.reason)}\n"]
    for name, drafted in drafts.items():
        node = structure.nodes[name]
        lines = [tomli_w.dumps({"tables": {name: {}}}).rstrip(), f"key = {_text(node.key)}"]
        links = [link for link in related.schemas[name].links or [] if not structure.nodes[link.to].hidden]
        entries = [f"  {_inline(link, structure.nodes[link.to].key)},  {comment(link.reason)}" for link in links]
        listed = ["links = [", *entries, "]"] if entries else ["links = []"]
        # A link through another cannot be declared, so that table's links are found again each time.
        lines += map(comment, listed) if node.borrowed else listed
        if node.public or name in lookups:
            lines.append(
                "public = true"
                if node.public
                else comment("public = true  # it looks like a lookup; this copies it as it is")
            )
        parts.append("\n".join([*lines, cap_line(drafted.own) + order_lines(drafted.own.order)]))
        if not node.public:
            parts += [
                *column_sections(drafted.own, name),
                rules_section(drafted.own.rules, drafted.rules, drafted.notes, name),
            ]
    return "\n".join(parts)


def _text(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON's texts and lists are TOML's too


def _inline(link: Link, key: list[str]) -> str:
    at = "" if link.at == key else f", at = {_text(link.at)}"
    return f"{{ columns = {_text(link.columns)}, to = {_text(link.to)}{at} }}"
