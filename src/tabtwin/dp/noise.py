"""Where noise comes from: OpenDP's exact samplers on the system's entropy, or a seeded source for experiments.

Every statistic arrives divided by its noise scale, so each sampler has scale 1.
"""

from typing import Any, Protocol

import numpy as np

from tabtwin.arrays import Floats

# OpenDP rounds to multiples of 2**LATTICE. The sensitivity that this adds must stay within the ledger's margin, which
# shrinks with the budget.
LATTICE = -70


class Noise(Protocol):
    private: bool

    def gaussian(self, values: Floats) -> Floats: ...

    def laplace(self, values: Floats) -> Floats: ...

    def argmax(self, values: Floats) -> int:
        """The position of the largest value after exponential noise."""
        ...


class SecureNoise:
    private = True

    def __init__(self) -> None:
        import opendp.prelude

        opendp.prelude.enable_features("contrib")
        self._dp: Any = opendp.prelude

    def _vectors(self, size: int) -> Any:
        return self._dp.vector_domain(self._dp.atom_domain(T=float, nan=False), size=size)

    def gaussian(self, values: Floats) -> Floats:
        mechanism = self._dp.m.make_gaussian(self._vectors(len(values)), self._dp.l2_distance(T=float), 1.0, k=LATTICE)
        return np.array(mechanism(values.tolist()))

    def laplace(self, values: Floats) -> Floats:
        mechanism = self._dp.m.make_laplace(self._vectors(len(values)), self._dp.l1_distance(T=float), 1.0, k=LATTICE)
        return np.array(mechanism(values.tolist()))

    def argmax(self, values: Floats) -> int:
        space = self._vectors(len(values)), self._dp.linf_distance(T=float)
        return int(self._dp.m.make_noisy_max(*space, self._dp.max_divergence(), 1.0)(values.tolist()))


class SeededNoise:
    """Repeatable noise for tests and experiments. A result made with it is not private, and says so.

    Args:
        seed: The same seed gives the same noise.

    Example:
        >>> model = tabtwin.fit(tabtwin.example_table(300)["sex", "age"], mu=9, domain_from_data=True,
        ...                     noise=tabtwin.SeededNoise(0))
        >>> model.to_dict()["privacy"]["private"]
        False
    """

    private = False

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def gaussian(self, values: Floats) -> Floats:
        return values + self._rng.standard_normal(len(values))

    def laplace(self, values: Floats) -> Floats:
        return values + self._rng.laplace(size=len(values))

    def argmax(self, values: Floats) -> int:
        return int(np.argmax(values + self._rng.exponential(size=len(values))))
