"""From format 2 to format 3, on plain data. The keys below are format 2's, and stay as they are."""

from typing import Any

from tabtwin.model.storage.archive import LayoutError

Entry = dict[str, Any]
# For each kind of entry, keys that together tell it from any other, and the new names of those that changed.
RENAMED: list[tuple[set[str], Entry]] = [
    ({"levels", "shares", "cells", "spikes"}, {"cells": "bins"}),
    ({"source", "keys", "cells"}, {"cells": "bins"}),
    ({"system", "table", "key", "links"}, {"key": "primary_key", "links": "foreign_keys"}),
    ({"key", "edges", "scales", "borrowed"}, {"key": "primary_key"}),
    ({"edge", "way", "model"}, {"way": "parent_order", "model": "generator"}),
    ({"format", "method", "variables", "generator"}, dict.fromkeys(["format", "rows", "privacy", "suppressed"])),
]


def from_format_2(document: Entry) -> Entry:
    try:
        model = _of_related(document["related"]) if "related" in document else _of_lone(dict(document))
    except (TypeError, AttributeError) as error:
        raise LayoutError("an entry has another type than its format gives it") from error
    if model.get("guarantee") and ("related" in document or model["method"] == "chain"):
        model |= {"method": "simulation", "settings": {}}
    return {"format": 3, **_renamed(model)}


def _of_related(related: Entry) -> Entry:
    tables = {}
    for name, member in related.pop("members").items():
        generator = member.pop("model")
        tables[name] = member | {"generator": generator, "order": {"column": member["order"]}}
    return related | {"tables": tables}


def _of_lone(document: Entry) -> Entry:
    fingerprints = document.pop("fingerprints", [])
    table = {"rows": document["rows"], "suppressed": document["suppressed"], "generator": {"table": document}}
    if histories := document.pop("histories", None):
        table |= {"order": histories["order"], "rules": histories["rules"]}
        table["generator"] |= {
            "sequences": histories["sequences"] | {"remaining": histories["remaining"]},
            "lengths": histories["lengths"],
            "rising": histories["rising"],
        }
    node = {"primary_key": [], "edges": [], "scales": True}
    return {
        "method": document["method"]["name"],
        "settings": document["method"]["settings"],
        "structure": {"person": "data", "reason": "", "nodes": {"data": node}, "is_lone": True},
        "tables": {"data": table},
        "is_bare": True,
        "guarantee": document["privacy"],
        "fingerprints": fingerprints,
    }


def _renamed(value: Any) -> Any:
    """A key whose new name is None is left out."""
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if not isinstance(value, dict):
        return value
    names: dict[str, Any] = next((names for keys, names in RENAMED if keys <= value.keys()), {})
    return {name: _renamed(item) for key, item in value.items() if (name := names.get(key, key)) is not None}
