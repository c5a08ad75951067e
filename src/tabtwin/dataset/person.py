"""Which of several tables is likely the people's."""

from collections.abc import Mapping

from tabtwin.dataset.naming import is_of_people
from tabtwin.dataset.planning import FEWEST_OWNERS
from tabtwin.dataset.reach import child_tables, reachable
from tabtwin.errors import TabtwinError
from tabtwin.schema.spec import TableSchema


def proposed_person(sizes: Mapping[str, int], schemas: Mapping[str, TableSchema]) -> tuple[str, str]:
    """The table, and the reason."""
    private = [name for name, own in schemas.items() if not own.public and sizes[name]]
    if not private:
        raise TabtwinError("Every table is public or empty, so there is nothing to make a twin of.")
    children = child_tables({name: schemas[name].links or [] for name in private})

    def below(name: str) -> int:
        return sum(sizes[one] for one in reachable([name], children))

    if named := [name for name in private if is_of_people(name)]:
        return max(named, key=lambda name: (sizes[name] >= FEWEST_OWNERS, below(name))), "its name is that of people"
    tops = [name for name in private if sizes[name] >= FEWEST_OWNERS] or private
    return max(tops, key=lambda name: (below(name), sizes[name])), "most rows lead to it"
