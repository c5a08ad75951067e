"""What the owner declares, or tabtwin infers, about a table."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from tabtwin.tables.dtypes import Scalar

Kind = Literal["number", "integer", "category", "boolean", "datetime", "identifier", "text", "drop"]
KINDS: tuple[Kind, ...] = get_args(Kind)
QUANTITIES = ("number", "integer", "datetime")
LABELS = ("category", "boolean")
INVENTED = ("identifier", "text")  # kinds whose real values never leave


@dataclass(frozen=True)
class ColumnSchema:
    """One column. None means: not declared."""

    kind: Kind | None = None
    bounds: tuple[Scalar, Scalar] | None = None  # dates as ISO text
    values: list[Scalar] | None = None
    missing: list[Scalar] = field(default_factory=list)
    nullable: bool | None = None
    decimals: int | None = None
    format: str | None = None  # strftime for a date, "P-#####" for an identifier
    from_data: bool = False  # drafted from the rows, and so not public
    reason: str = "declared in the schema"


@dataclass(frozen=True)
class PublicMapping:
    """Which value of `column` goes with each value of `source`."""

    source: str
    column: str
    values: dict[str, Scalar]


@dataclass(frozen=True)
class RuleChoices:
    discover: bool = True
    keep: list[str] = field(default_factory=list)
    off: list[str] = field(default_factory=list)
    mappings: list[PublicMapping] = field(default_factory=list)


@dataclass(frozen=True)
class Schema:
    columns: dict[str, ColumnSchema] = field(default_factory=dict)
    rules: RuleChoices = field(default_factory=RuleChoices)

    def named(self, *kinds: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.kind in kinds]
