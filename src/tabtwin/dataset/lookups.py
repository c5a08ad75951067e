"""Which tables look like lookups. That is only ever a hint: nothing is copied unless the user says so."""

from tabtwin.dataset.naming import is_of_people, is_of_staff, nouns
from tabtwin.dataset.resolving import Dataset
from tabtwin.schema import headers
from tabtwin.schema.headers import Header

PERSONAL_WORDS = headers.BIRTH_WORDS | headers.SEX_WORDS | {"email", "phone", "address", "first", "surname", "password"}


def likely_lookups(related: Dataset) -> list[str]:
    """Tables of things, which others point at and which point at nothing private."""
    structure = related.structure
    found = {name for name, node in structure.nodes.items() if node.public}
    for name, node in structure.nodes.items():
        is_pointed_at = any(edge.table != name for edge in structure.into(name))
        is_thing = not (headers.THING_WORDS | headers.PLACE_WORDS).isdisjoint(nouns(name))
        is_apart = all(edge.link.to in found or edge.link.to == name for edge in node.edges)
        is_shared = not node.scales or is_thing
        if (
            is_pointed_at
            and is_apart
            and is_shared
            and structure.root_of(name) != structure.person
            and not _is_personal(related, name)
        ):
            found.add(name)
    return [name for name in related.tables if name in found and not structure.nodes[name].public]


def _is_personal(related: Dataset, name: str) -> bool:
    frame = related.tables[name].frame
    if is_of_people(name) or is_of_staff(name) or "address" in nouns(name):
        return True
    return any(Header(column).has(PERSONAL_WORDS) for column in frame.columns)
