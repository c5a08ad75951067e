"""Geometry for the page's inline SVG. Only numbers pass through here; the templates set all text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tabtwin.report.data.figures import Data

HEAT_COLUMNS = 24
CURVE_COLOURS = ("#1f5fa8", "#cc5500", "#1d7a46", "#8e44ad", "#b3261e", "#566170", "#9a6200", "#008b9a")


def outline(shares: Sequence[float], top: float, width: float = 240, height: float = 70) -> str:
    """A histogram's outline, as an SVG path."""
    step = width / len(shares)
    steps = "".join(
        f"V{height - height * share / (top or 1):.1f}H{(at + 1) * step:.1f}" for at, share in enumerate(shares)
    )
    return f"M0 {height}{steps}V{height}"


def shade(value: float) -> str:
    """Blue for positive and orange for negative, paler towards zero."""
    full = (31, 95, 168) if value >= 0 else (204, 85, 0)
    weight = min(abs(value), 1) ** 0.75
    return "#" + "".join(f"{round(255 + (part - 255) * weight):02x}" for part in full)


def heat_maps(association: Data) -> Data:
    """The real and synthetic matrices and their difference; in a wide table, of the columns that differ most."""
    names = association["columns"]
    real = association["real"]
    twin = association["synthetic"]
    change = [[b - a for a, b in zip(*rows, strict=True)] for rows in zip(real, twin, strict=True)]
    shown = sorted(sorted(range(len(names)), key=lambda at: -sum(value**2 for value in change[at]))[:HEAT_COLUMNS])
    maps = {"Real": real, "Synthetic": twin, "Synthetic less real": change}
    return {
        "names": [names[at] for at in shown],
        "left_out": len(names) - len(shown),
        "maps": {title: [[matrix[a][b] for b in shown] for a in shown] for title, matrix in maps.items()},
    }


@dataclass(frozen=True)
class Scale:
    """From values to a position along an axis of the drawing."""

    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    @classmethod
    def covering(cls, values: Sequence[float], start: float, end: float, *, logarithmic: bool = False) -> "Scale":
        if logarithmic:
            return cls(min(values) / 1.5, max(values) * 1.5, start, end, True)
        return cls(math.floor(min(values) * 20 - 0.3) / 20, math.ceil(max(values) * 20 + 0.3) / 20, start, end)

    def __call__(self, value: float) -> float:
        warp = math.log if self.logarithmic else float
        share = (warp(value) - warp(self.low)) / (warp(self.high) - warp(self.low))
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[float]:
        step = next(
            (step for step in (0.05, 0.1, 0.2, 0.5, 1, 2) if (self.high - self.low) / step <= 6), self.high - self.low
        )
        return [at * step for at in range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)]


def round_ticks(high: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10(high))
    step = next(power * part for part in (0.2, 0.5, 1, 2) if high / (power * part) <= 6)
    return [at * step for at in range(int(high / step) + 1)]


def forest_scale(term: Data, width: float = 220) -> Scale:
    """Terms differ in their units, so each has its own axis, which takes in 0 and both intervals."""
    ends = [0, *term["real_interval"], *(term["twin_interval"] or ())]
    return Scale(min(ends), max(ends), 6, width - 6)


def band_scale(lines: Sequence[Sequence[float]], height: float = 110) -> Scale:
    low = min(map(min, lines))
    high = max(map(max, lines))
    return Scale(low, high if high > low else low + max(abs(low), 1), height, 6)


def line(x: Scale, y: Scale, along: Sequence[float], values: Sequence[float]) -> str:
    """The points of an SVG polyline."""
    return " ".join(f"{x(place)},{y(value)}" for place, value in zip(along, values, strict=True))
