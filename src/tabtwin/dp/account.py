"""One file that adds up the releases from a body of data, and refuses one that would pass its cap.

The cap is fixed as a mu and a delta for thresholds. Releases add up in mu squared and in that delta, also when each
budget is chosen after earlier results (Smith and Thakurta, 2022).
"""

import contextlib
import dataclasses
import datetime
import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tabtwin.arguments import argument
from tabtwin.claims import write_text
from tabtwin.dp.budget import Budget, epsilon_for
from tabtwin.errors import TabtwinError
from tabtwin.paths import PathLike, check_outputs
from tabtwin.validation import adapter

MAX_BYTES = 50_000_000
LOCK_SECONDS = 60
THRESHOLD_SHARE = 0.1  # of the cap's delta
THRESHOLD_RUNS = 50  # that share it
ROUNDING = 1 + 1e-12
TOLERANCE = 1e-6  # between figures that another machine computed and this one
Unit = Literal["row", "person"]


@dataclass(frozen=True, kw_only=True)
class Release:
    job: str
    unit: Unit
    budget: Budget
    is_full: bool = True  # no domain was read from the rows, and the noise was not seeded
    time: str = ""


@dataclass(frozen=True, kw_only=True)
class Statement:
    """What an account's file holds."""

    tabtwin_account: Literal[1]  # the format
    cap: Budget
    releases: list[Release]

    @property
    def mu(self) -> float:
        return math.hypot(*(one.budget.mu for one in self.releases))

    @property
    def threshold_delta(self) -> float:
        return math.fsum(one.budget.threshold_delta for one in self.releases)

    @property
    def epsilon(self) -> float:
        """Of all releases together, at the cap's delta."""
        return epsilon_for(self.mu, self.cap.delta - self.threshold_delta) if self.releases else 0.0

    @property
    def mu_left(self) -> float:
        return math.sqrt(max(self.cap.mu**2 - (self.mu * ROUNDING) ** 2, 0))

    @property
    def epsilon_left(self) -> float:
        """The most that one more release may ask for, at the cap's delta."""
        if not self.releases:
            return self.cap.epsilon
        return epsilon_for(self.mu_left, self.cap.delta) if self.mu_left else 0.0

    @property
    def left(self) -> str:
        if not self.epsilon_left:
            return "Nothing is left."
        budget = f"epsilon = {_floored(self.epsilon_left)} and delta = {self.cap.delta:.3g}"
        return f"What is left is one release at {budget} (mu = {_floored(self.mu_left)})."

    def with_release(self, release: Release, path: Path) -> "Statement":
        if other := next((one.unit for one in self.releases if one.unit != release.unit), None):
            advice = f"Declare the person, with {argument('max_rows')}" if other == "person" else "Open another account"
            raise TabtwinError(
                f"The account {path} holds guarantees for each {other}, and this one is for each {release.unit}. "
                f"The two do not add up. {advice}."
            )
        after = replace(self, releases=[*self.releases, release])
        if after.mu > self.cap.mu * ROUNDING:
            raise TabtwinError(
                f"This run, at epsilon = {release.budget.epsilon:.4g} (mu = {release.budget.mu:.4g}), would pass the "
                f"cap of the account {path}, and so spent nothing. {self.left}"
            )
        if after.threshold_delta > self.cap.threshold_delta * ROUNDING:
            raise TabtwinError(_no_thresholds(path))
        return after


def _checked_statement(data: bytes) -> Statement:
    """A file is sound if tabtwin could have written its figures, in whichever Unicode encoding an editor saved it."""
    text = json.dumps(json.loads(data, object_pairs_hook=_without_repeats))
    statement: Statement | None = adapter(Statement).validate_json(text, strict=True)
    if statement is None:
        raise ValueError("it is empty")
    cap = statement.cap
    if not _is_consistent(cap, math.inf):
        raise ValueError("the cap's figures disagree")
    if not all(_is_consistent(budget, cap.mu) for budget in {one.budget for one in statement.releases}):
        raise ValueError("a release's figures disagree")
    if statement.mu > cap.mu * ROUNDING or statement.threshold_delta > cap.threshold_delta * ROUNDING:
        raise ValueError("the releases pass the cap")
    if len({one.unit for one in statement.releases}) > 1:
        raise ValueError("it mixes rows and people")
    return statement


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A second list of releases would hide the first."""
    if len(entries := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return entries


def _is_consistent(budget: Budget, most_mu: float) -> bool:
    """Whether it is what a request for it gives. `Account.fitted` may have lowered its mu to the cap's."""
    if budget.given_as_mu:
        asked = Budget.requested(None, budget.delta, budget.mu)
    else:
        asked = Budget.requested(budget.epsilon, budget.delta, None)
    assert asked
    if budget.threshold_delta > 0 and not budget.given_as_mu:
        asked = asked.with_thresholds(budget.threshold_delta)
    return (
        budget.threshold_delta == asked.threshold_delta
        and math.isclose(budget.epsilon, asked.epsilon, rel_tol=TOLERANCE, abs_tol=1e-12)
        and any(math.isclose(budget.mu, mu, rel_tol=TOLERANCE) for mu in (asked.mu, min(asked.mu, most_mu)))
    )


def _floored(number: float) -> str:
    """Rounded down, so that a run may ask for just that."""
    unit = 10.0 ** (math.floor(math.log10(number)) - 2)
    return f"{math.floor(number / unit * (1 + 1e-9)) * unit:.3g}"


def _no_thresholds(path: Path) -> str:
    return f"The account {path} has no delta left for finding categories. List them in the schema, as values = [...]."


@dataclass(frozen=True)
class Account:
    path: Path

    @classmethod
    def at(cls, path: PathLike | None) -> "Account | None":
        return None if path is None else cls(Path(path))

    def open(self, cap: Budget) -> None:
        """An account that exists keeps its cap, or a higher one would be a way round it."""
        check_outputs([self.path])
        cap = cap if cap.given_as_mu else cap.with_thresholds(THRESHOLD_SHARE * cap.delta)
        with self._locked():
            if not self.path.exists():
                self._write(Statement(tabtwin_account=1, cap=cap, releases=[]))
            elif self.read().cap != cap:
                raise TabtwinError(f"The account {self.path} is open already, and its cap cannot be changed.")

    def read(self) -> Statement:
        if not self.path.is_file():
            raise TabtwinError(f"There is no account {self.path}. Open one first with `account`, and a cap.")
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise ValueError("it is too large")
            return _checked_statement(self.path.read_bytes())
        except OSError as error:
            raise TabtwinError(f"The account {self.path} could not be read: {error.strerror or error}.") from error
        except (ValueError, RecursionError, TabtwinError) as error:
            raise TabtwinError(
                f"{self.path} is no account of this tabtwin's, or is damaged. Nothing is spent without a sound one. "
                "Restore it from a copy that has every release."
            ) from error

    def fitted(self, budget: Budget, *, finds_labels: bool) -> Budget:
        """The same (epsilon, delta), in the shape that the cap has."""
        cap = self.read().cap
        if finds_labels:
            if not cap.threshold_delta:
                raise TabtwinError(_no_thresholds(self.path))
            budget = budget.with_thresholds(cap.threshold_delta / THRESHOLD_RUNS)
        # The cap keeps some of its delta aside, and a run at the cap itself must still fit.
        is_within = budget.epsilon <= cap.epsilon and budget.delta <= cap.delta and not budget.given_as_mu
        return replace(budget, mu=min(budget.mu, cap.mu)) if is_within else budget

    def check(self, budgets: list[Budget], unit: Unit) -> None:
        """Refuse, before any row is read, runs that the account cannot pay for."""
        statement = self.read()
        for budget in budgets:
            release = Release(job="", unit=unit, budget=self.fitted(budget, finds_labels=False))
            statement = statement.with_release(release, self.path)

    def reserve(self, release: Release) -> None:
        """It is on the disk when this returns, and is never given back: a failed run may have shown something."""
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        with self._locked():
            self._write(self.read().with_release(replace(release, time=now), self.path))

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        import filelock  # slow to import

        try:
            with filelock.FileLock(f"{self.path.resolve()}.lock", timeout=LOCK_SECONDS):
                yield
        except filelock.Timeout as error:
            raise TabtwinError(f"Another run holds the account {self.path}. Try again.") from error
        except OSError as error:
            raise TabtwinError(f"The account {self.path} could not be written: {error.strerror or error}.") from error

    def _write(self, statement: Statement) -> None:
        if self.path.exists() and self.path.stat().st_nlink > 1:
            raise TabtwinError(
                f"The account {self.path} has a second name, which would keep the old total. Remove that."
            )
        write_text(self.path, json.dumps(dataclasses.asdict(statement), indent=1) + "\n")
        if os.name == "posix":  # the new name must outlast a power cut too
            folder = os.open(self.path.resolve().parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
