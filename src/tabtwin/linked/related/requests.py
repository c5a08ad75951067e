"""Conditions on several tables. They choose people, whose other rows then follow as any person's do."""

from collections.abc import Collection

from tabtwin.errors import TabtwinError, listing
from tabtwin.linked.related.model import RelatedModel
from tabtwin.model.table_model import TableModel
from tabtwin.rules.kinds import Formula


def without_table(text: str, person: str, tables: Collection[str]) -> str:
    """`customers.segment` as `segment`, if those are the people."""
    table = max((name for name in tables if text.startswith(f"{name}.")), key=len, default=person)
    if table != person:
        raise TabtwinError(
            f"A condition chooses people, so it names a column of {person!r}, and not of {table!r}. Leaving out some "
            "of a person's rows would break the totals and the foreign keys that rest on them."
        )
    return text.removeprefix(f"{person}.")


def people_model(model: RelatedModel) -> TableModel:
    """The columns on which people can be chosen."""
    name = model.structure.person
    node = model.structure.nodes[name]
    member = model.members[name]
    if node.hidden or member.model is None:
        raise TabtwinError("The people have no columns of their own, so no condition can choose among them.")
    if not node.has_independent_rows:
        parents = listing(repr(edge.link.to) for edge in node.edges if edge.unique or edge is node.owner)
        raise TabtwinError(f"The rows of {name!r} are counted out by those of {parents}, so none can be chosen.")
    return member.model.table


def filled_columns(model: RelatedModel) -> set[str]:
    """The people's columns that other tables fill: foreign keys, copies, totals, and formulas of totals."""
    member = model.members[model.structure.person]
    assert member.model
    filled = {rule.column for rule in member.totals}
    for rule in member.model.sequences.first.rules.built:
        if isinstance(rule, Formula) and not filled.isdisjoint(rule.inputs):
            filled.add(rule.column)
    return filled | (set(member.layout.whole_names()) - set(member.model.table.layout.whole_names()))
