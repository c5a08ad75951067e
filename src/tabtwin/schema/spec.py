"""What the owner declares, or tabtwin infers, about a table."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from tabtwin.notations.dtypes import Scalar

FORMAT = 1  # of the TOML file
Kind = Literal["number", "integer", "category", "boolean", "datetime", "identifier", "text", "prose", "drop"]
KINDS: tuple[Kind, ...] = get_args(Kind)
QUANTITIES = ("number", "integer", "datetime")
LABELS = ("category", "boolean")
INVENTED = ("identifier", "text", "prose")  # kinds whose real values never leave
JSON_SPLITS = ("fields", "items", "options")
RECORDS = "whole rows repeat far beyond chance"
WITH_TOKENS = "its texts hold logins or tokens"
FREE_TEXT = "free text"
DECLARED = "declared in the schema"
NEW_CLUSTERS = "a new one for each cluster"
FEWEST_PEOPLE = 3  # whose value may be passed on
# Among so many values, each alone is harmless, but together they would hint at who was in the table.
MANY_SINGLES = 300
PEOPLE_AMONG_MANY = 10
LARGEST_CAP = 100_000  # on the rows of one person


@dataclass(frozen=True)
class ColumnSchema:
    """One column. None means: not declared."""

    kind: Kind | None = None
    bounds: tuple[Scalar, Scalar] | None = None  # dates as ISO text
    bounds_by: str | None = None  # the column whose labels have bounds of their own
    label_bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    values: list[Scalar] | None = None
    missing: list[Scalar] = field(default_factory=list)
    nullable: bool | None = None
    decimals: int | None = None
    format: str | None = None  # strftime for a date, "P-#####" for an identifier, an example for a number
    split: str | None = (
        None  # how a cell comes apart: a separator, a template such as #/#, range, or one of JSON_SPLITS
    )
    value: Scalar | None = None  # that every row gets
    public: bool = False  # in a public table, it is copied whatever it holds
    from_data: bool = False  # drafted from the rows, and so not public
    reason: str = DECLARED

    @property
    def may_be_missing(self) -> bool | None:
        """`nullable` is about empty cells. A code that is no number is read as missing, but is no empty cell."""
        return any(isinstance(code, str) or self.kind == "datetime" for code in self.missing) or self.nullable

    @property
    def is_owners_word(self) -> bool:
        """Whether the owner wrote this entry, and it was neither inferred nor drafted."""
        return self.reason == DECLARED and not self.from_data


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
class Person:
    """Whom the table protects: rows that agree on `columns` are one person. With no columns, each row is one."""

    columns: list[str] = field(default_factory=list)
    reason: str = "as declared"
    declared: bool = True
    traits: list[str] = field(default_factory=list)  # other columns that each person keeps
    unsettled: list[str] = field(default_factory=list)  # columns that may or may not name people


@dataclass(frozen=True)
class RowOrder:
    """The column by which a person's rows follow each other. With none, they do so as they stand in the file."""

    column: str | None = None
    reason: str = "as declared"
    declared: bool = True


@dataclass(frozen=True, kw_only=True)
class Design:
    """How a survey was sampled. Among several tables a name may be TABLE.COLUMN, and each table may have a weight."""

    weight: list[str] = field(default_factory=list)
    strata: list[str] = field(default_factory=list)  # each combination of their labels is a stratum
    cluster: list[str] = field(default_factory=list)
    totals: dict[str, dict[str, float]] = field(default_factory=dict)  # of some columns' labels, in the population

    @property
    def columns(self) -> list[str]:
        return [*self.weight, *self.strata, *self.cluster]


@dataclass(frozen=True)
class Schema:
    columns: dict[str, ColumnSchema] = field(default_factory=dict)
    rules: RuleChoices = field(default_factory=RuleChoices)
    person: Person | None = None  # None: neither declared nor searched for yet
    target: str | None = None  # is predicted as a whole, so its cells are not split unasked
    order: RowOrder | None = None  # None: not declared and, if the person is settled, of no use
    tables: dict[str, "TableSchema"] = field(default_factory=dict)  # of several; `person` then names one of them
    max_rows: int | None = None  # of one person, that a budget uses
    public_definitions: bool = False  # the literals in a database's definitions may leave
    design: Design = field(default_factory=Design)
    text: list[str] = field(default_factory=list)  # columns to learn as prose, until a `Source` places them
    logins: frozenset[str] = frozenset()  # words of the data that name one person, wherever they stand

    @property
    def public_tables(self) -> list[str]:
        return [name for name, table in self.tables.items() if table.public]

    @property
    def public_columns(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.public]

    def named(self, *kinds: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.kind in kinds]


@dataclass(frozen=True)
class Link:
    """Each row's `columns` hold the values that one row of the table `to` has `at` its own."""

    columns: list[str]
    to: str
    at: list[str] = field(default_factory=list)  # none: its key
    reason: str = DECLARED


@dataclass(frozen=True, kw_only=True)
class Reference:
    """A link that shapes no table. Its cells are set once the rows are drawn."""

    column: str
    to: str
    at: str = ""  # none: its key
    when: tuple[str, str] | None = None  # of a polymorphic link: the type's column, and its value
    reason: str = DECLARED

    @property
    def text(self) -> str:
        return f"{self.column} points at {self.to}" + (f' when {self.when[0]} = "{self.when[1]}"' if self.when else "")


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    """One of several tables. None means: not declared."""

    key: list[str] | None = None
    links: list[Link] | None = None
    owner: list[str] | None = None  # the columns of the link that says whose row it is
    references: list[Reference] = field(default_factory=list)
    public: bool = False
    empty: bool = False
    is_stated: bool = False  # the schema says whether it is public or empty
    framework: str = ""  # whose table it is, if that made it public or empty
    seen_columns: list[str] | None = None  # of a public table; any other is new, and is not copied
    copy_rows: str = ""  # in SQL, as is the next
    keep_target_rows: str = ""
    own: Schema = field(default_factory=Schema)  # its columns, rules and order


def implied_kind(column: ColumnSchema) -> Kind | None:
    if column.kind is not None or not (column.values or column.bounds):
        return column.kind
    if column.bounds is None:
        return "category"
    return "datetime" if isinstance(column.bounds[0], str) else "number"
