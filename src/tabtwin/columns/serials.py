"""Unique whole numbers that no real identifier has, made without holding any real one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tabtwin.arrays import Bools, Ints, Rng

USUAL_RESIDUES = 4_096
MOST_RESIDUES = 2**17
SHUFFLE_ROUNDS = 3
LEAST_FREE = 0.75  # where real numbers fill more of the range, the gaps are other real people who were left out
LARGEST = 2**63 - 2**40
REACH = 10**12  # past `beyond`; no sample counts that far, so a higher real number is out of the way


@dataclass(frozen=True)
class Clashes:
    """Which of a maker's stored choices some real values rule out. Its size does not depend on how many those are."""

    taken: Bools
    highest: int = 0  # the highest real serial number

    def __or__(self, other: "Clashes") -> "Clashes":
        return Clashes(self.taken | other.taken, max(self.highest, other.highest))


@dataclass(frozen=True)
class Serials:
    """Numbers from `start` whose remainders by `modulus` no real one has; once those run out, numbers from `beyond`.

    Only a share of the free remainders is stored, so a number that is left out is rarely a real one.
    """

    start: int
    modulus: int
    residues: Ints
    laps: int
    beyond: int
    step: int = 1  # between the numbers from `beyond`

    @classmethod
    def avoiding(cls, real: Ints, low: int, high: int, rng: Rng, *, unseen: int = 0, share: float = 0.1) -> "Serials":
        """Numbers in [low, high) where there is room, and from `high` on where there is not.

        `unseen` counts the real numbers that are not at hand, and are yet to be taken out by `without`.
        """
        total = len(real) + unseen
        modulus = max(min(high - low, 16 * total + 1001) | 1, 1)
        modulus -= 2 * (modulus > high - low and modulus > 1)
        laps = (high - low) // modulus
        count = min(int(share * modulus), int(np.clip(2 * total // max(laps, 1), USUAL_RESIDUES, MOST_RESIDUES)))
        drawn = cls(low, modulus, rng.choice(modulus, min(modulus, 2 * count), replace=False), laps, high)
        free = drawn.without(drawn.clashes(real))
        return replace(free, residues=np.sort(free.residues[:count]))

    def clashes(self, real: Ints) -> Clashes:
        inside = real[(real >= self.start) & (real < self.start + self.laps * self.modulus)]
        highest = int(real[real < min(self.beyond + REACH, LARGEST)].max(initial=0))
        return Clashes(np.isin(self.residues, (inside - self.start) % self.modulus), highest)

    def without(self, clashes: Clashes) -> "Serials":
        is_crowded = clashes.taken.sum() > (1 - LEAST_FREE) * len(self.residues)
        residues = self.residues[:0] if is_crowded else self.residues[~clashes.taken]
        if clashes.highest < self.beyond:
            return replace(self, residues=residues)
        return replace(self, residues=residues, beyond=round_range(np.array([self.start, clashes.highest]))[1])

    def at(self, rows: Ints, key: int) -> Ints:
        """The numbers for these row positions. Different rows never share one."""
        capacity = len(self.residues) * self.laps
        numbers = self.beyond + self.step * (rows.astype(np.int64) - capacity)
        inside = rows < capacity
        if inside.any():
            lap, at = np.divmod(_shuffled(rows[inside], capacity, key), len(self.residues))
            numbers[inside] = self.start + lap * self.modulus + self.residues[at]
        return numbers


def _shuffled(rows: Ints, size: int, key: int) -> Ints:
    """A keyed permutation of range(size) that needs no table: mix the bits until the result is in range."""
    bits = max((size - 1).bit_length(), 2)
    mask = np.uint64(2**bits - 1)
    shift = np.uint64((bits + 1) // 2)
    keys = np.random.default_rng(key).integers(0, 2**63, (SHUFFLE_ROUNDS, 2), np.uint64)
    mixed = rows.astype(np.uint64)
    pending = np.arange(len(rows))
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
    low = int(real.min())
    high = int(real.max())
    unit = 10 ** int(math.log10(max(high - low, 10)))
    start = low // unit * unit
    if low > 0:
        start = max(start, 10 ** (len(str(low)) - 1))
    end = (high + 1 + (high - low) // 50) // unit * unit + unit
    return start, min(end, max(10 ** len(str(high)), high + 1), LARGEST)
