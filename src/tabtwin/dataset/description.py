"""What was taken for a dataset's structure, in words."""

from collections.abc import Iterator

from tabtwin.arguments import argument
from tabtwin.dataset.constraints import IN_DATABASE
from tabtwin.dataset.lookups import likely_lookups
from tabtwin.dataset.resolving import Dataset, describe_person
from tabtwin.errors import listing
from tabtwin.schema.spec import DECLARED, TableSchema


def structure_lines(dataset: Dataset, *, only_found: bool = False) -> list[str]:
    """What was taken for the person and the foreign keys, and what is or could be public."""
    structure = dataset.structure
    if structure.is_lone:
        return []
    lines = [] if only_found and structure.reason == "as declared" else [describe_person(structure)]
    edges = [edge for name in structure.shown for edge in structure.shown_edges(name)]
    if found := [edge.name for edge in edges if edge.link.reason not in (DECLARED, IN_DATABASE)]:
        shown = listing(found, separator="; ")
        lines.append(f"Foreign keys that were found: {shown}. To change them, edit the draft of `tabtwin schema`.")
    schemas = {name: dataset.schemas[name] for name in structure.shown}
    if found := [
        f"{name}.{one.column}"
        for name, own in schemas.items()
        for one in own.references
        if one.when and one.reason != DECLARED
    ]:
        lines.append(f"Polymorphic links that were found: {listing(dict.fromkeys(found))}.")
    lines += _framework_lines(schemas)
    public = [name for name, own in schemas.items() if own.public and not own.framework]
    if public and not only_found:
        lines.append(f"Copied, being public: {listing(public)}.")
    if copied := [f"{name} ({table.frame.height:,})" for name, table in dataset.copied.items()]:
        lines.append(f"Real rows that copy_rows adds to the twin: {listing(copied)}.")
    pointed_at = [edge.link.to for edge in edges if schemas[edge.table].public and dataset.size(edge.link.to)]
    pointed_at = [name for name in pointed_at if not schemas[name].public]
    if pointed_at:
        names = listing(dict.fromkeys(pointed_at))
        lines.append(f"A public table points at {names}, so those keys are kept. The rest of each row is invented.")
    if labelled := [name for name, node in structure.nodes.items() if node.labels]:
        lines.append(f"Rows of {listing(labelled, 6)} that several people lead to keep their labels, under new keys.")
    return [*lines, *proposal(dataset, likely_lookups(dataset))]


def proposal(dataset: Dataset, lookups: list[str]) -> list[str]:
    public = [name for name, own in dataset.schemas.items() if own.public and not own.framework]
    option = argument("public", ",".join([*public, *lookups]))
    count = f"{len(lookups)}{' more' * bool(public)} table(s)"
    return [f"{count} look like lookups, and are replaced unless you give {option}"] * bool(lookups)


def _framework_lines(schemas: dict[str, TableSchema]) -> Iterator[str]:
    own = {name: table for name, table in schemas.items() if table.framework}
    frameworks = " and ".join(dict.fromkeys(table.framework for table in own.values()))
    if copied := [name for name, table in own.items() if table.public]:
        yield f"Copied, since they belong to {frameworks} and hold no one: {listing(copied)}."
    if empty := [name for name, table in own.items() if table.empty]:
        yield f"Left empty, as the sessions, tokens or jobs of {frameworks}: {listing(empty)}."
