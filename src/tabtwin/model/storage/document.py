"""The layout of a table's model in a file, which docs/model-file.md describes, and the way between it and a model.

No class's name is in a file. A key is a field's name, here and in the value types that the entries hold. To rename
such a field in the code, keep its key with `Annotated[..., pydantic.Field(alias="key")]`.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tabtwin.columns.calendar import Calendar
from tabtwin.columns.clusters import Clusters
from tabtwin.columns.column import Codec, Column
from tabtwin.columns.label_bounds import LabelBounds
from tabtwin.columns.marginal import Marginal
from tabtwin.columns.precision import Precision
from tabtwin.columns.scales import Scales
from tabtwin.methods.registry import METHODS, method_named
from tabtwin.model.members.model import Members
from tabtwin.model.pointers import Pointer
from tabtwin.model.storage.archive import LayoutError
from tabtwin.model.table_model import TableModel
from tabtwin.model.variables import Part, Variable, VariableMap
from tabtwin.notations.dtypes import Dtype
from tabtwin.notations.spelling import Spelling
from tabtwin.rules.enforcement import Step, plan_steps
from tabtwin.rules.selection import RuleSet
from tabtwin.schema.spec import Kind, Person
from tabtwin.tables.definitions import TableDefinition
from tabtwin.tables.metadata import Metadata
from tabtwin.tables.table import ColumnLayout, Composite, Dialect, Layout, PandasColumn
from tabtwin.validation import adapter


@dataclass(frozen=True, kw_only=True)
class MethodEntry:
    name: str
    settings: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class SourceEntry:
    library: Literal["polars", "pandas"]
    dialect: Dialect
    sheet: str
    composites: list[Composite] = field(default_factory=list)
    from_text: bool = True
    label: str = ""
    definition: TableDefinition | None = None


@dataclass(frozen=True, kw_only=True)
class ColumnEntry:
    name: str
    kind: Kind
    reason: str
    role: Literal["modelled", "computed", "context"]
    bounds: tuple[float, float] | None
    label_bounds: LabelBounds | None = None
    stretched: bool = False
    dtype: Dtype
    spelling: Spelling | None
    quoted: bool
    pandas: PandasColumn | None
    titles: list[str] = field(default_factory=list)
    metadata: Metadata | None = None
    coding: Codec
    calendar: Calendar | None = None
    clusters: Clusters | None = None
    scales: Scales | None = None
    precision: Precision | None = None
    redraw_chances: list[float] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class VariableEntry:
    column: str
    part: Part
    generated: bool
    marginal: Marginal


@dataclass(frozen=True, kw_only=True)
class Document:
    method: MethodEntry
    target: str | None
    person: Person | None
    source: SourceEntry
    columns: list[ColumnEntry]
    rules: RuleSet
    variables: list[VariableEntry]
    generator: dict[str, Any] | None  # laid out by its method
    pointers: list[Pointer] = field(default_factory=list)
    members: Members | None = None


def to_data(model: TableModel) -> dict[str, Any]:
    """Plain data and arrays."""
    variables = model.variables
    others = [variable for variable in variables.marginals if variable not in variables.generated]
    document = Document(
        method=MethodEntry(name=model.method, settings=model.settings),
        target=model.target,
        person=model.person,
        source=_source_entry(model.layout),
        columns=[_column_entry(model, column) for column in model.columns.values()],
        rules=model.rules,
        pointers=model.pointers,
        members=model.members,
        variables=[_variable_entry(variables, variable) for variable in [*variables.generated, *others]],
        generator=dumped(method_named(model.method).generator, model.generator),
    )
    data: dict[str, Any] = dumped(Document, document)
    return data


def from_data(data: dict[str, Any]) -> TableModel:
    document: Document = adapter(Document).validate_python(data)
    if document.method.name not in METHODS:
        raise LayoutError(f"its method {document.method.name[:40]!r} is not one of this tabtwin's")
    if not document.columns:
        raise LayoutError("it has no table")
    return TableModel(
        method=document.method.name,
        settings=document.method.settings,
        target=document.target,
        layout=_layout(document),
        rules=document.rules,
        variables=_variable_map(document),
        generator=adapter(method_named(document.method.name).generator).validate_python(document.generator),
        context=[entry.name for entry in document.columns if entry.role == "context"],
        person=document.person,
        pointers=document.pointers,
        members=document.members,
    )


class AsDocument:
    """Marks a field that holds a whole model, which is stored as a document of its own."""

    def __get_pydantic_core_schema__(self, source: object, handler: object) -> Any:
        from pydantic_core import core_schema

        written = core_schema.plain_serializer_function_ser_schema(to_data)
        return core_schema.no_info_plain_validator_function(from_data, serialization=written)


@dataclass(frozen=True)
class StoredAs:
    """Marks a field whose type is a protocol, with the classes that a file may hold there."""

    kind: Any

    def __get_pydantic_core_schema__(self, source: object, handler: Any) -> Any:
        return handler(self.kind)


def dumped(kind: type, value: object) -> Any:
    # The warnings are about NumPy's scalars in place of Python's, which the archive converts.
    return adapter(kind).dump_python(value, by_alias=True, warnings=False)


def _column_entry(model: TableModel, column: Column) -> ColumnEntry:
    name = column.name
    layout = model.layout[name]
    states = [state for step in model.variables.steps if step.column.name == name for state in step.states]
    return ColumnEntry(
        name=name,
        kind=column.kind,
        reason=column.reason,
        role="context" if name in model.context else "computed" if name in model.variables.computed else "modelled",
        bounds=column.bounds,
        label_bounds=column.label_bounds,
        stretched=name in model.variables.stretched,
        dtype=layout.dtype,
        spelling=layout.spelling,
        quoted=layout.quoted,
        pandas=layout.pandas,
        titles=layout.titles,
        metadata=layout.metadata,
        coding=column.codec,
        calendar=model.variables.calendars.get(name),
        clusters=model.variables.clusters.get(name),
        scales=model.variables.scales.get(name),
        precision=model.variables.precisions.get(name),
        redraw_chances=[state.redraw_chance for state in states],
    )


def _variable_entry(variables: VariableMap, variable: Variable) -> VariableEntry:
    return VariableEntry(
        column=variable.column,
        part=variable.part,
        generated=variable in variables.generated,
        marginal=variables.marginals[variable],
    )


def _source_entry(layout: Layout) -> SourceEntry:
    return SourceEntry(
        library=layout.library,
        dialect=layout.dialect,
        sheet=layout.sheet,
        composites=layout.composites,
        from_text=layout.from_text,
        label=layout.label,
        definition=layout.definition and layout.definition.keeping(layout.whole_names()),
    )


def _layout(document: Document) -> Layout:
    source = document.source
    columns = [
        ColumnLayout(
            entry.name,
            entry.dtype,
            spelling=entry.spelling,
            quoted=entry.quoted,
            pandas=entry.pandas,
            titles=entry.titles,
            metadata=entry.metadata,
        )
        for entry in document.columns
    ]
    return Layout(
        columns,
        library=source.library,
        dialect=source.dialect,
        sheet=source.sheet,
        composites=source.composites,
        from_text=source.from_text,
        label=source.label,
        definition=source.definition,
    )


def _variable_map(document: Document) -> VariableMap:
    entries = {entry.name: entry for entry in document.columns}
    named = [name for rule in document.rules.all for name in (rule.column, *rule.inputs)]
    if len(entries) < len(document.columns) or not entries.keys() >= {
        *named,
        *(one.column for one in document.variables),
    }:
        raise LayoutError("its rules and variables do not name its columns")
    columns = {
        name: Column(name, entry.kind, entry.reason, entry.coding, bounds=entry.bounds, label_bounds=entry.label_bounds)
        for name, entry in entries.items()
    }
    steps = [_with_chances(step, entries[step.column.name]) for step in plan_steps(document.rules, columns)]
    computed = frozenset(name for name, entry in entries.items() if entry.role == "computed")
    if not computed <= {step.column.name for step in steps if step.fixed}:
        raise LayoutError("a computed column has no rule")
    return VariableMap(
        columns=columns,
        steps=steps,
        calendars={name: entry.calendar for name, entry in entries.items() if entry.calendar},
        clusters={name: entry.clusters for name, entry in entries.items() if entry.clusters},
        scales={name: entry.scales for name, entry in entries.items() if entry.scales},
        precisions={name: entry.precision for name, entry in entries.items() if entry.precision},
        computed=computed,
        stretched=frozenset(name for name, entry in entries.items() if entry.stretched),
        marginals={Variable(entry.column, entry.part): entry.marginal for entry in document.variables},
        generated=[Variable(entry.column, entry.part) for entry in document.variables if entry.generated],
    )


def _with_chances(step: Step, entry: ColumnEntry) -> Step:
    pairs = zip(step.states, entry.redraw_chances, strict=True)
    return replace(step, states=[replace(state, redraw_chance=chance) for state, chance in pairs])
