"""Conditions on several tables. They choose people, whose other rows then follow as any person's do."""

from collections.abc import Collection

from tabtwin.errors import TabtwinError, listing
from tabtwin.linked.model import FittedModel
from tabtwin.model.table_model import TableModel


def without_table(text: str, person: str, tables: Collection[str]) -> str:
    """`customers.segment` as `segment`, if those are the people."""
    table = max((name for name in tables if text.startswith(f"{name}.")), key=len, default=person)
    if table != person:
        raise TabtwinError(
            f"A condition chooses people, so it names a column of {person!r}, and not of {table!r}. Leaving out some "
            "of a person's rows would break the totals and the foreign keys that rest on them."
        )
    return text.removeprefix(f"{person}.")


def people_model(model: FittedModel, named: Collection[object]) -> TableModel:
    """The columns on which people can be chosen. Of the `named` ones, none may be filled from other tables."""
    name = model.structure.people_table
    node = model.structure.nodes[name]
    table = model.tables[name]
    if model.structure.is_lone:
        return model.lone.table
    if table.generator is None:
        raise TabtwinError("The people have no columns of their own, so no condition can choose among them.")
    counting = [edge for edge in node.edges if (edge.unique and edge.role == "choice") or edge is node.owner]
    if parents := [repr(edge.link.to) for edge in counting if edge.link.to != model.structure.person]:
        raise TabtwinError(
            f"The rows of {name!r} are counted out by those of {listing(parents)}, so none can be chosen."
        )
    totals = {rule.column for rule in table.totals}
    filled = totals | {rule.column for rule in table.generator.formulas if not totals.isdisjoint(rule.inputs)}
    filled |= set(table.layout.whole_names()) - set(table.generator.table.layout.whole_names())
    if taken := sorted(filled.intersection(named)):
        raise TabtwinError(f"{taken[0]!r} is filled from other tables, so it cannot be asked for.")
    return table.generator.table
