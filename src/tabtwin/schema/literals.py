"""The literals of a table's definition, which may be real values: an enum's labels, a default, a check's constants.

With no budget each must be held by as many people as any label. Under a budget none leaves, and an enum has the
values that the schema declares. A definition that is declared public keeps them all.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Ints
from tabtwin.constraints.dialects import DIALECTS
from tabtwin.constraints.tokens import Sql
from tabtwin.losses import lose
from tabtwin.schema.headers import Header
from tabtwin.schema.personal_labels import personal_labels
from tabtwin.schema.spec import INVENTED, ColumnSchema, Schema
from tabtwin.tables.definitions import Clause, ColumnDefinition, SqlType, TableDefinition, full_name
from tabtwin.tables.names import inner_name
from tabtwin.tables.splitting import joined
from tabtwin.tables.table import Table

# Constants that are part of SQL's own vocabulary.
SQL_CONSTANTS = re.compile(
    r"(?i)|-?[01](\.0*)?|\{\}|[(\[][)\]]|[tf]|true|false|null|now|utc|localtime|unixepoch|subsec|-?infinity|empty|epoch"
    r"|object|array|string|number|boolean|(year|month|week|day|hour|minute|second)s?|(%[a-z]\W?T?)+Z?"
)
DURATION = re.compile(r"[-+]?(\d+ (year|mon|month|week|day|hour|minute|second)s? ?)+|\d\d:\d\d(:\d\d)?")
NUMBER = re.compile(r"-?[\d.]+")
MOMENT = re.compile(r"\d{4}-(?P<day>\d\d-\d\d)([ T][\d:.+-]+)?")
ENDS_OF_A_YEAR = ("00-00", "01-01", "12-31")  # which stand for "always" and "never"
PATTERN_SIGNS = re.compile(r"\\[a-zA-Z]|\{\d{0,3},?\d{0,3}\}(?<!\d{4}\})|[%*^$|()\[\]\\{}+?]")
MATCHING = re.compile(r"~|[IR]?LIKE|GLOB|SIMILAR|REGEXP(_\w+)?|(LIKE|SIMILAR|SIMILAR_TO)_ESCAPE")
NAME_TYPES = re.compile("REG(CLASS|COLLATION|CONFIG|DICTIONARY|NAMESPACE|OPER|OPERATOR|PROC|PROCEDURE|ROLE|TYPE)")
SIZED = re.compile(r"(?i)varchar|(var)?binary|character|varying|numeric|decimal|bit|\w*time(stamp)?|now|`.*")
LISTS = ("IN", "ARRAY", "ENUM", "SET")
WITH_SETTINGS = ("type", "object", "option")  # their numbers are sizes
MOST_DIGITS = 4  # of a number that tells nobody apart


def with_public_definitions(table: Table, schema: Schema) -> Table:
    definition = table.layout.definition
    return (
        with_definition(table, replace(definition, is_public=True))
        if definition and schema.public_definitions
        else table
    )


def with_definition(table: Table, definition: TableDefinition | None) -> Table:
    return replace(table, layout=replace(table.layout, definition=definition))


def with_common_literals(table: Table, schema: Schema, people: Ints | None, least: int) -> TableDefinition | None:
    """The table's definition, without the literals that fewer than `least` people have."""
    definition = table.layout.definition
    if definition is None or definition.is_public:
        return definition
    return CommonLiterals(table, schema, people, least).screened("too few people have")


def with_declared_literals(header: Table, schema: Schema, *, quiet: bool = False) -> Table:
    """Under a budget. The result depends on no literal, and so is public."""
    definition = with_public_definitions(header, schema).layout.definition
    if definition and not definition.is_public:
        definition = replace(
            Screen(definition, schema).screened("" if quiet else "the schema does not declare"), is_public=True
        )
    return with_definition(header, definition)


class Screen:
    """Lets only SQL's own constants pass. A clause with any other is left out."""

    def __init__(self, definition: TableDefinition, schema: Schema) -> None:
        self.definition = definition
        self._schema = schema
        self._dialect = DIALECTS[definition.system]

    def entry(self, name: str) -> ColumnSchema:
        return self._schema.columns.get(inner_name(name), ColumnSchema())

    def declared(self, name: str) -> list[str]:
        entry = self.entry(name)
        return [] if entry.from_data else list(dict.fromkeys(map(str, entry.values or ())))

    def labels(self, column: ColumnDefinition) -> list[str]:
        """Those that an enum or a set keeps."""
        return self.declared(column.name) if column.type.family == "enum" else []

    def passes(self, sql: Sql, place: int, columns: Sequence[str]) -> bool:
        """Of a literal that is in no list of texts."""
        is_name = sql.word(place + 1) == "::" and NAME_TYPES.fullmatch(sql.word(place + 2))
        return bool(is_name or sql.word(place - 2) == "NEXTVAL" or SQL_CONSTANTS.fullmatch(sql.value(place)))

    def listed(self, texts: list[str], columns: Sequence[str]) -> list[str]:
        """Those that a list keeps."""
        return []

    def screened(self, reason: str) -> TableDefinition:
        old = self.definition
        columns = {column.name: self._column(column) for column in old.columns}
        clauses = [self._clause(clause, columns) for clause in old.clauses]
        if any(new is None for new, one in zip(clauses, old.clauses, strict=True) if one.kind == "partitioning"):
            clauses = [None if one and one.kind == "partitioning" else one for one in clauses]
        # A partition's bounds stand in its check too.
        has_bounds = all(
            new == one for new, one in zip(clauses, old.clauses, strict=True) if one.kind == "partitioning"
        )
        checks = [
            replace(check, sql=sql)
            for check in old.checks
            if (sql := self._sql(check.sql, check.columns)) and (has_bounds or check.origin != "partitions")
        ]
        indexes = [
            index
            for index in old.indexes
            if all(
                self._sql(sql, index.columns, has_sizes=True) == sql for sql in [*index.expressions, index.where or ""]
            )
        ]
        lost = [f"labels of {one.name}" for one in old.columns if self.may_lose_labels(one, columns[one.name])]
        lost += [
            one.title
            for new, one in zip(clauses, old.clauses, strict=True)
            if new != one and one.kind not in ("type", "object")
        ]
        if lost and reason:
            lose(
                "definitions",
                f"The twin of {old.name!r} gets no literal of its definition that {reason}. That changes or drops: "
                f"{'; '.join(dict.fromkeys(lost))}. To keep them all, put public_definitions = true in a schema.",
                table=old.name,
            )
        new = replace(
            old, columns=list(columns.values()), checks=checks, indexes=indexes, clauses=list(filter(None, clauses))
        )
        return new if has_bounds else _without_traces_of_partitions(new)

    def _column(self, column: ColumnDefinition) -> ColumnDefinition:
        is_drawn = self.entry(column.name).kind not in (*INVENTED, "drop")
        reads = [column.name, *Sql.of(column.generated or "", self.definition.system).columns(self.definition.names)]
        return replace(
            column,
            type=self._type(column.type, self.labels(column) if is_drawn and _labels(column.type) else [], column.name),
            default=column.default and self._sql(column.default, [column.name]),
            generated=column.generated and self._sql(column.generated, reads),
        )

    def _type(self, own: SqlType, labels: list[str], name: str) -> SqlType:
        """With these labels. With none, an enum is text."""
        if own.item:
            item = self._type(own.item, labels, name)
            native = f"{item.native}[]" * bool(item.native) if item != own.item else own.native
            return replace(own, item=item, native=native)
        if not own.labels:
            return replace(own, native=self._sql(own.native, [name], has_numbers=False) or "")
        return (
            replace(own, labels=labels, native=self._with_list(own.native, labels))
            if labels
            else SqlType(family="text")
        )

    def _with_list(self, text: str, labels: list[str]) -> str:
        sql = Sql.of(text, self.definition.system)
        return (
            text
            if sql.find("(") is None
            else str(sql.replacing(sql.bracket(), ",".join(map(self._dialect.literal, labels))))
        )

    def _clause(self, clause: Clause, columns: dict[str, ColumnDefinition]) -> Clause | None:
        if clause.kind == "comment":  # free text, which nobody's cell holds
            return None
        if clause.sql.startswith("CREATE COLLATION"):
            return clause
        old = self.definition.column(clause.columns[0]) if clause.kind == "type" else None
        if old and columns[old.name].type != old.type:
            own = columns[old.name].type
            has_list = any(token.kind == "string" for token in Sql.of(clause.sql, self.definition.system))
            return replace(clause, sql=own.native if has_list else clause.sql) if own.native else None
        if clause.sql.startswith("CREATE TYPE {name} AS ENUM"):
            name = [*filter(None, [clause.schema]), clause.name]
            types = [own for one in columns.values() if (own := one.type.item or one.type).name == name]
            kept = {label: None for own in types for label in own.labels}
            order = [token.value for token in Sql.of(clause.sql, self.definition.system) if token.kind == "string"]
            labels = self.in_order(list(kept), order)
            return replace(clause, sql=self._with_list(clause.sql, labels)) if labels else None
        sql = self._sql(
            clause.sql, clause.columns, has_numbers=clause.kind not in WITH_SETTINGS or "SEQUENCE" in clause.sql
        )
        # Rows of another table may need all of a shared domain, and a shorter list would leave rows with no partition.
        is_whole = sql == clause.sql or (
            clause.kind in ("check", "formula", "index", "unique constraint", "primary key") and not clause.on
        )
        return replace(clause, sql=sql) if sql is not None and is_whole else None

    def in_order(self, labels: list[str], order: list[str]) -> list[str]:
        return labels

    def may_lose_labels(self, old: ColumnDefinition, new: ColumnDefinition) -> bool:
        """For a note, which must not tell whether it does."""
        return bool(_labels(old.type))

    def _sql(
        self, text: str, columns: Sequence[str], *, has_numbers: bool = True, has_sizes: bool = False
    ) -> str | None:
        """With its lists cut down and no COMMENT, or None if a literal in it may not leave."""
        whole = sql = Sql.of(text, self.definition.system)
        columns = columns or self.definition.names
        place = 0
        while place < len(sql):
            token = sql.tokens[place]
            inside = sql.bracket(place) if token.word in LISTS and sql.word(place + 1) in ("(", "[") else None
            items = (
                {str(one): [own.value for own in one if own.kind == "string"] for one in sql[inside].items()}
                if inside
                else {}
            )
            is_number = token.kind == "number" and has_numbers and not _is_size(sql, place, has_sizes)
            comment = place + 1 + (sql.word(place + 1) == "=")
            if token.word == "COMMENT" and comment < len(sql) and sql.tokens[comment].kind == "string":
                sql = sql.replacing(slice(place, comment + 1), "")
                continue
            if inside and items and all(len(texts) == 1 for texts in items.values()):
                kept = self.listed([own for (own,) in items.values()], columns)
                if not kept:
                    return None
                if len(kept) < len(items):
                    sql = sql.replacing(inside, ", ".join(item for item, (own,) in items.items() if own in kept))
                place = sql.bracket(place).stop
            elif (token.kind == "string" or is_number) and not self.passes(sql, place, columns):
                return None
            place += 1
        return text if sql == whole else str(sql)


class CommonLiterals(Screen):
    """Also lets pass what is declared, what tells nobody apart, and what enough people's cells hold."""

    def __init__(self, table: Table, schema: Schema, people: Ints | None, least: int) -> None:
        assert table.layout.definition
        super().__init__(table.layout.definition, schema)
        self._table = table
        self._people = np.arange(table.frame.height) if people is None else people
        self._least = least

    @functools.cached_property
    def _cells(self) -> dict[str, pl.DataFrame]:
        """Each kept column's texts in lower case, with their people."""
        frame, layout = joined(self._table.frame, self._table.layout)
        cells = {}
        for name in self.definition.names:
            if inner_name(name) in frame and self.entry(name).kind != "drop":
                own = layout[inner_name(name)]
                values = own.spell(frame[own.name]) if own.spelling else frame[own.name]
                texts = values.clear(len(values)).cast(pl.Null) if values.dtype == pl.Duration else values
                cells[name] = pl.DataFrame({"text": texts.cast(pl.String).str.to_lowercase(), "person": self._people})
        return cells

    def _is_common(self, text: str, columns: Sequence[str], *, is_whole: bool) -> bool:
        """Unless it `is_whole`, a text that is no cell's whole value counts as part of one, with any sign for a _."""
        for name in columns:
            column = self.definition.column(name)
            if text in self.declared(name):
                return True
            if column is None or name not in self._cells or personal_labels(pl.Series([text]), Header(name))[0]:
                continue
            has_parts = column.type.family in ("array", "json") or (column.type.family == "text" and column.type.labels)
            pattern = pl.escape_regex(text.lower())
            holders = self._holders(name, rf'(^|[,"]){pattern}($|[,"])' if has_parts else rf"^{pattern} *$")
            if (holders if holders or is_whole else self._holders(name, pattern.replace("_", "."))) >= self._least:
                return True
        return False

    def _holders(self, name: str, pattern: str) -> int:
        return self._cells[name].filter(pl.col("text").str.contains(pattern))["person"].n_unique()

    def labels(self, column: ColumnDefinition) -> list[str]:
        return self.listed(_labels(column.type), [column.name])

    def listed(self, texts: list[str], columns: Sequence[str]) -> list[str]:
        drawn = [name for name in columns if self.entry(name).kind not in INVENTED]
        return [text for text in texts if self._is_common(text, drawn, is_whole=True)]

    def in_order(self, labels: list[str], order: list[str]) -> list[str]:
        return sorted(labels, key=order.index)

    def may_lose_labels(self, old: ColumnDefinition, new: ColumnDefinition) -> bool:
        return len(_labels(new.type)) < len(_labels(old.type))

    def passes(self, sql: Sql, place: int, columns: Sequence[str]) -> bool:
        text = sql.value(place)
        if super().passes(sql, place, columns) or DURATION.fullmatch(text) or text in self.definition.names:
            return True
        if moment := MOMENT.fullmatch(text):
            is_plain = moment["day"] in ENDS_OF_A_YEAR or _is_bound(sql, place)
            return is_plain or self._is_common(text, columns, is_whole=False)
        if NUMBER.fullmatch(text):
            digits = re.sub(r"\D", "", text).strip("0")
            is_plain = len(digits) <= MOST_DIGITS or set(digits) == {"9"} or _is_bound(sql, place)
            return is_plain or self._is_common(text, columns, is_whole=True)
        pieces = [piece for piece in _pieces(sql, place) if re.search(r"[^\W_]", piece)]
        is_personal = personal_labels(pl.Series([text]), Header(""))[0] and not any(
            text in self.declared(one) for one in columns
        )
        return not is_personal and all(self._is_common(piece, columns, is_whole=False) for piece in pieces)


def _without_traces_of_partitions(definition: TableDefinition) -> TableDefinition:
    """A partition is often named after its value, and its indexes and triggers after the partition."""
    made: set[str] = set()
    clauses = []
    for clause in definition.clauses:
        if clause.kind != "uncarried" and (not clause.on or clause.on in made):
            made.add(full_name(clause.schema, clause.name))
            clauses.append(clause)
    if any(clause.kind == "uncarried" for clause in definition.clauses):
        clauses.append(Clause(kind="uncarried", place="last", sql="", name="its triggers, policies and the like"))
    names = {clause.name for clause in clauses}
    indexes = [index if index.name in names else replace(index, name="") for index in definition.indexes]
    return replace(definition, clauses=clauses, indexes=indexes)


def _labels(own: SqlType) -> list[str]:
    return _labels(own.item) if own.item else own.labels


def _pieces(sql: Sql, place: int) -> list[str]:
    """The fixed parts of a pattern, the items of an array, or else the whole text."""
    text = sql.value(place)
    signs = (at for at in range(place) if MATCHING.fullmatch(sql.word(at)))
    if any(at >= place - 2 or (sql.word(at + 1) == "(" and sql.bracket(at).stop > place) for at in signs):
        # What a pattern says of letters in general, such as [a-z], is nobody's.
        fixed = re.sub(r"\[[^]]*\]", lambda found: re.sub(r"\w-\w|\[:[a-z]+:\]", "|", found[0]), text)
        pieces = PATTERN_SIGNS.split(re.sub(r"\\([_.-])", r"\1", fixed))
        return [piece for piece in pieces if not re.fullmatch(r"[\W_]*[a-zA-Z0-9][\W_]*", piece)]
    is_array = re.fullmatch(r"\{[^:]*\}", text)
    return [item.strip('"') for item in re.findall(r'"[^"]*"|[^{},]+', text)] if is_array else [text]


def _is_size(sql: Sql, place: int, has_sizes: bool) -> bool:
    """As in varchar(20), or the length of a prefix."""
    start = place - 2 - 2 * (sql.word(place - 1) == ",")
    if (has_sizes and sql.word(start) == "LEFT") or (sql.word(start - 1), sql.word(start)) == ("AS", "CHAR"):
        return True
    return start >= 0 and sql.word(start + 1) == "(" and SIZED.fullmatch(sql.tokens[start].text) is not None


def _is_bound(sql: Sql, place: int) -> bool:
    """Whether values are compared with it by size, so that it is nobody's own."""
    before = [token.word for token in sql[:place] if not re.fullmatch(r"[(=,-]?|_\w+|CAST|DATE|TIMESTAMP", token.word)]
    previous = tuple(["", "", *before][-2:])
    is_equality = sql.word(place - 1) == "=" and sql.word(place - 2) not in ("<", ">")
    sign = max((at for at in range(place) if sql.word(at) in ("<", ">")), default=0)
    is_other_operator = previous[1] in ("<", ">") and sql.word(sign - 1) in tuple("@#-<>|&~!=*?")  # as in `@>`
    is_between = previous in (("BETWEEN", "AND"), ("VALUES", "FROM"))
    return (is_between or previous[1] in ("<", ">", "BETWEEN", "THAN", "TO", "MINVALUE", "MAXVALUE")) and not (
        is_equality or is_other_operator
    )
