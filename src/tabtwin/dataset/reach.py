"""Walking the graph of tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tabtwin.schema.spec import Link


def child_tables(links: Mapping[str, Sequence[Link]]) -> dict[str, list[str]]:
    """For each table that is pointed at, the tables that do so."""
    children = defaultdict(list)
    for name, own in links.items():
        for parent in dict.fromkeys(link.to for link in own):
            children[parent].append(name)
    return dict(children)


def reachable(starts: Iterable[str], steps: Mapping[str, Sequence[str]], *, without: str | None = None) -> list[str]:
    """The `starts` and every table that some steps lead to, the nearest first. No path goes through `without`."""
    reached = list(starts)
    seen = {*reached, without}
    for name in reached:
        new = [one for one in dict.fromkeys(steps.get(name, ())) if one not in seen]
        seen.update(new)
        reached += new
    return reached
