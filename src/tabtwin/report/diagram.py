"""Geometry for the drawing of tables and their links: parents above their children."""

from dataclasses import dataclass

from tabtwin.auditing.levels import Level, worst
from tabtwin.report.data.figures import Data

BOX_WIDTH = 160
BOX_HEIGHT = 46
ACROSS = 185
DOWN = 100
MARGIN = 14
COLOURS = {"pass": "#1d7a46", "inconclusive": "#566170", "warn": "#9a6200", "fail": "#b3261e"}


@dataclass(frozen=True, kw_only=True)
class Box:
    x: float
    y: float
    level: Level
    colour: str


@dataclass(frozen=True, kw_only=True)
class Arrow:
    path: str
    x: float  # of its tip
    y: float
    colour: str


@dataclass(frozen=True, kw_only=True)
class Drawing:
    width: float
    height: float
    boxes: dict[str, Box]
    arrows: list[Arrow]


def laid_out(tables: Data, links: list[Data]) -> Drawing:
    links = [link for link in links if link["to"] in tables]
    rows = _rows(list(tables), links)
    width = ACROSS * max(map(len, rows))
    boxes: dict[str, Box] = {}
    for depth, names in enumerate(rows):
        # Each table goes near its parents, so that few arrows cross.
        near = {
            name: [boxes[link["to"]].x for link in links if link["table"] == name and link["to"] in boxes]
            for name in names
        }
        for place, name in enumerate(sorted(names, key=lambda name: sum(near[name]) / max(len(near[name]), 1))):
            level = worst(*tables[name]["verdict"].values())
            x = (place + 0.5) * width / len(names) - BOX_WIDTH / 2
            boxes[name] = Box(
                x=round(x),
                y=MARGIN + depth * DOWN,
                level=level,
                colour=COLOURS["inconclusive" if tables[name]["public"] else level],
            )
    arrows = [_arrow(boxes[link["table"]], boxes[link["to"]], COLOURS[link["verdict"]]) for link in links]
    return Drawing(width=width, height=len(rows) * DOWN - MARGIN, boxes=boxes, arrows=arrows)


def _rows(names: list[str], links: list[Data]) -> list[list[str]]:
    """In a cycle, the table with the fewest parents that are left goes first."""
    rows: list[list[str]] = []
    while names:
        waiting = {
            name: sum(link["table"] == name != link["to"] and link["to"] in names for link in links) for name in names
        }
        rows.append([name for name in names if not waiting[name]] or [min(names, key=waiting.__getitem__)])
        names = [name for name in names if name not in rows[-1]]
    return rows


def _arrow(child: Box, parent: Box, colour: str) -> Arrow:
    lean = max(min((child.x - parent.x) / 6, 55), -55) if child is not parent else 60
    x = parent.x + BOX_WIDTH / 2 + lean
    y = parent.y + BOX_HEIGHT
    if child.y <= parent.y:
        side = child.x + BOX_WIDTH
        middle = child.y + BOX_HEIGHT / 2
        path = f"M{side} {middle}C{side + 30} {middle} {side + 20} {y + 36} {x} {y + 8}"
    else:
        start_x = child.x + BOX_WIDTH / 2 - lean
        path = f"M{start_x} {child.y}C{start_x} {child.y - 30} {x} {y + 38} {x} {y + 8}"
    return Arrow(path=path, x=x, y=y, colour=colour)
