"""`account`: open an account, or read it."""

from dataclasses import dataclass
from pathlib import Path as FilePath
from typing import Any

from tabtwin.dp.account import Account, Statement
from tabtwin.dp.budget import Budget
from tabtwin.public_types import Path
from tabtwin.wording import aligned_rows


@dataclass(frozen=True)
class Balance:
    """An account's releases and their total, as `account` returns them.

    Example:
        >>> balance = tabtwin.account("spent.json", epsilon=8)
        >>> balance.epsilon_left
        8.0
    """

    _statement: Statement

    @property
    def epsilon(self) -> float:
        """Of all releases together, at the cap's delta."""
        return self._statement.epsilon

    @property
    def epsilon_left(self) -> float:
        """The most that one more release may ask for."""
        return self._statement.epsilon_left

    def to_dict(self) -> dict[str, Any]:
        """The account as plain data.

        Returns:
            The `cap`, the `total`, what is `left`, and the `releases`.

        Example:
            >>> balance.to_dict()["releases"]
            []
        """
        statement = self._statement
        releases = [
            {"time": one.time, "job": one.job, "unit": one.unit, "is_full": one.is_full} | _figures(one.budget)
            for one in statement.releases
        ]
        return {
            "cap": _figures(statement.cap),
            "total": {"epsilon": statement.epsilon, "mu": statement.mu},
            "left": {"epsilon": statement.epsilon_left, "mu": statement.mu_left},
            "releases": releases,
        }

    def __repr__(self) -> str:
        statement = self._statement
        cap = statement.cap
        lines = [f"Cap: epsilon = {cap.epsilon:.4g} at delta = {cap.delta:.3g} (mu = {cap.mu:.4g})."]
        if not statement.releases:
            return "\n".join([*lines, "Nothing is spent."])
        rows = [
            [one.time, one.job + " *" * (not one.is_full), f"{one.budget.epsilon:.4g}", f"{one.budget.mu:.4g}"]
            for one in statement.releases
        ]
        lines += aligned_rows([["Time", "Release", "epsilon", "mu"], *rows], 2)
        unit = statement.releases[0].unit
        lines.append(f"Total for each {unit}: epsilon = {statement.epsilon:.4g} (mu = {statement.mu:.4g}).")
        lines.append(statement.left)
        if not all(one.is_full for one in statement.releases):
            lines.append("* It read its domain from the rows, or had seeded noise. The total does not cover that.")
        return "\n".join(lines)


def _figures(budget: Budget) -> dict[str, float]:
    return {"epsilon": budget.epsilon, "delta": budget.delta, "mu": budget.mu}


def account(
    path: Path, *, epsilon: float | None = None, delta: float | None = None, mu: float | None = None
) -> Balance:
    """Open an account with a cap or, with no budget, read one.

    Args:
        path: The account's file. Keep one for each body of data.
        epsilon: The cap on all releases together. It cannot be changed later.
        delta: Goes with `epsilon`; by default 1e-9.
        mu: The cap in Gaussian DP, in place of `epsilon`.

    Returns:
        The releases so far, and their total.

    Example:
        >>> tabtwin.account("spent.json", epsilon=8).epsilon
        0.0
    """
    own = Account(FilePath(path))
    if cap := Budget.requested(epsilon, delta, mu):
        own.open(cap)
    return Balance(own.read())
