"""Unique whole numbers that no real identifier has, made without holding any real one."""

import math
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Ints, Rng

MOST_RESIDUES = 4_096
SHUFFLE_ROUNDS = 3


@dataclass(frozen=True)
class Serials:
    """Numbers from `start` whose remainders by `modulus` no real one has; once those run out, numbers from `beyond`.

    At most a tenth of the remainders is stored, so a number that is left out is rarely a real one.
    """

    start: int
    modulus: int
    residues: Ints
    laps: int
    beyond: int

    @classmethod
    def avoiding(cls, real: Ints, low: int, high: int, rng: Rng) -> "Serials":
        """Numbers in [low, high) where there is room, and from `high` on where there is not."""
        modulus = max(min(high - low, 16 * len(real) + 1001) | 1, 1)
        modulus -= 2 * (modulus > high - low and modulus > 1)
        taken = np.zeros(modulus, bool)
        taken[(real - low) % modulus] = True
        free = np.flatnonzero(~taken)
        # Where real numbers fill the range, the gaps are other real people: those held out, or left out.
        count = min(modulus // 10, MOST_RESIDUES) if len(free) > 0.75 * modulus else 0
        return cls(low, modulus, np.sort(rng.choice(free, count, replace=False)), (high - low) // modulus, high)

    def at(self, rows: Ints, key: int) -> Ints:
        """The numbers for these row positions. Different rows never share one."""
        capacity = len(self.residues) * self.laps
        numbers = self.beyond + (rows.astype(np.int64) - capacity)
        inside = rows < capacity
        if inside.any():
            lap, at = np.divmod(_shuffled(rows[inside], capacity, key), len(self.residues))
            numbers[inside] = self.start + lap * self.modulus + self.residues[at]
        return numbers


def _shuffled(rows: Ints, size: int, key: int) -> Ints:
    """A keyed permutation of range(size) that needs no table: mix the bits until the result is in range."""
    bits = max((size - 1).bit_length(), 2)
    mask, shift = np.uint64(2**bits - 1), np.uint64((bits + 1) // 2)
    keys = np.random.default_rng(key).integers(0, 2**63, (SHUFFLE_ROUNDS, 2), np.uint64)
    mixed, pending = rows.astype(np.uint64), np.arange(len(rows))
    while len(pending):
        part = mixed[pending]
        for factor, offset in keys:
            part = (part * (factor | np.uint64(1)) + offset) & mask
            part ^= part >> shift
        mixed[pending] = part
        pending = pending[part >= size]
    return mixed.astype(np.int64)


def round_range(real: Ints) -> tuple[int, int]:
    """A round range about the real numbers, so that neither end is one of them."""
    low, high = int(real.min()), int(real.max())
    unit = 10 ** int(math.log10(max(high - low, 10)))
    start = low // unit * unit
    if low > 0:
        start = max(start, 10 ** (len(str(low)) - 1))
    end = (high + 1 + (high - low) // 50) // unit * unit + unit
    return start, min(end, max(10 ** len(str(high)), high + 1), 2**63 - 2**40)
