"""The free stretches of a line, in which spans are placed one by one."""

import bisect
import math

Span = tuple[float, float]  # with its low end, and without its high one
REACH = 20  # gaps on each side that are tried, besides the two outermost


class Gaps:
    """Finite ends stay between `lowest` and `highest`."""

    def __init__(self, lowest: float, highest: float) -> None:
        self._lowest = lowest
        self._highest = highest
        self._gaps: list[Span] = [(-math.inf, math.inf)]

    def _place_of(self, low: float) -> int:
        return bisect.bisect_right(self._gaps, (low, math.inf)) - 1

    def take(self, low: float, high: float) -> None:
        """The span must be free."""
        place = self._place_of(low)
        start, end = self._gaps[place]
        self._gaps[place : place + 1] = [gap for gap in ((start, low), (high, end)) if gap[0] < gap[1]]

    def nearest(self, low: float, high: float, *, may_cut: bool, usual: float) -> Span | None:
        """The free span of this length that is nearest. An unbounded one that has no room gets the `usual` length."""
        if not self._gaps:
            return None
        place = self._place_of(low)
        start, end = self._gaps[max(place, 0)]
        if start <= low and high <= end:
            return low, high
        if math.isfinite(high - low):
            return self._moved(low, high, may_cut=may_cut)
        if math.isfinite(low) and self._gaps[-1][1] == math.inf:
            return self._gaps[-1]
        if math.isfinite(high) and self._gaps[0][0] == -math.inf:
            return self._gaps[0]
        starts = [one for one in (low, high - usual, self._gaps[0][1] - usual, self._gaps[0][0]) if math.isfinite(one)]
        return self._moved(starts[0], starts[0] + usual, may_cut=may_cut)

    def _moved(self, low: float, high: float, *, may_cut: bool) -> Span | None:
        place = self._place_of(low)
        near = [self._gaps[0], *self._gaps[max(place - REACH, 0) : place + REACH + 1], self._gaps[-1]]
        within = [(max(start, self._lowest), min(end, self._highest)) for start, end in near]
        length = high - low
        spans = []
        for start, end in within:
            if end - start >= length:
                first = max(start, min(low, end - length))
                spans.append((first, min(first + length, end)))
            elif may_cut and start < end:
                spans.append((start, end))
        return min(spans, key=lambda span: abs(span[0] - low), default=None)
