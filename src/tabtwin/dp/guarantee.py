"""What a finished private job promises, and what it spent."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

from tabtwin.dp.budget import Budget
from tabtwin.errors import listing
from tabtwin.wording import aligned_rows


@dataclass(frozen=True, kw_only=True)
class Protected:
    """The person whom a guarantee is for, as declared."""

    name: str
    max_rows: dict[str, int]  # for each table in which a person may have several; a lone table's name is empty
    public_tables: list[str] = field(default_factory=list)
    ownership: list[str] = field(default_factory=list)  # whose a row is, where it may point at several people

    @property
    def caps(self) -> str:
        return listing(
            f"{rows:,} row{'s' * (rows > 1)}{name and f' in {name}'}" for name, rows in self.max_rows.items()
        )

    @property
    def sentences(self) -> list[str]:
        lines = [
            f"A person is one value of {self.name}."
            if "" in self.max_rows or "." in self.name
            else f"A person is a row of {self.name}."
        ]
        if self.max_rows:
            lines.append(f"The fit used at most {self.caps} of each.")
        if self.public_tables:
            lines.append(f"The public tables are copied with no protection: {listing(self.public_tables)}.")
        return lines + self.ownership


@dataclass(frozen=True)
class Assumption:
    """What the schema states of a column. Nothing in it comes from a row."""

    column: str
    stated: str


@dataclass(frozen=True)
class Entry:
    step: str
    mechanism: str
    mu: float
    delta: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Guarantee:
    budget: Budget
    ledger: list[Entry]
    domain_from_data: bool
    private: bool
    exempt: list[str] = field(default_factory=list)  # if only some columns' domains were read from the rows, those
    person: Protected | None = None  # None: it is for one row
    assumptions: list[Assumption] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        """Whether nothing that left depends on the rows except through real noise."""
        return self.private and not self.domain_from_data

    @property
    def sentence(self) -> str:
        if not self.private:
            return "NOT PRIVATE: the noise was seeded. This result is for tests and experiments only."
        budget = self.budget
        unit = "person, with all their rows" if self.person else "row"
        text = f"Differentially private for each {unit}, "
        text += f"with epsilon = {budget.epsilon:.4g} and delta = {budget.delta:.3g}"
        text += "." if budget.threshold_delta else f" (mu = {budget.mu:.4g})."
        if self.domain_from_data:
            which = f" of {listing(self.exempt)}" if self.exempt else ""
            text += (
                f" The guarantee excludes the domain{which}, which was read from the rows: column kinds, bounds,"
                " categories, decimals and spelling. Rare labels and exact extremes can show, so check before release."
            )
        if self.person:
            return " ".join([text, *self.person.sentences])
        return text + " It protects one row: a person with several rows is protected less."

    def to_dict(self) -> dict[str, Any]:
        budget = self.budget
        return {
            "mu": budget.mu,
            "epsilon": budget.epsilon,
            "delta": budget.delta,
            "unit": "person" if self.person else "row",
            "person": dataclasses.asdict(self.person) if self.person else None,
            "ledger": [vars(entry).copy() for entry in self.ledger],
            "domain_from_data": self.domain_from_data,
            "exempt_columns": self.exempt,
            "private": self.private,
            "guarantee": self.sentence,
        }

    def lines(self) -> list[str]:
        return [self.sentence, *aligned_rows(self.steps(), 2)]

    def steps(self) -> list[list[str]]:
        """The ledger as a table with a header, with steps of one kind joined."""
        kinds: dict[str, list[Entry]] = {}
        for entry in self.ledger:
            kinds.setdefault(entry.step.split(":")[0], []).append(entry)
        rows = [["Step", "Mechanism", "Times", "mu", "Share of mu^2"]]
        for name, entries in [*kinds.items(), ("total", self.ledger)]:
            mu = math.hypot(*(entry.mu for entry in entries))
            delta = sum(entry.delta for entry in entries)
            mechanism = ("" if entries is self.ledger else entries[0].mechanism) + f" (delta {delta:.2g})" * (delta > 0)
            rows.append([name, mechanism.strip(), str(len(entries)), f"{mu:.4f}", f"{(mu / self.budget.mu) ** 2:.1%}"])
        return rows
