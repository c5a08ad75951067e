"""A model in words and as plain data."""

import dataclasses
import textwrap
from typing import Any

from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column
from tabtwin.dataset.resolving import describe_person as describe_people_table
from tabtwin.errors import listing
from tabtwin.linked.model import FORMAT, FittedModel
from tabtwin.model.table_model import TableModel
from tabtwin.rules.kinds import DERIVED
from tabtwin.schema.order import describe_order
from tabtwin.schema.people import describe_person
from tabtwin.schema.spec import INVENTED
from tabtwin.wording import aligned_rows

HOLDS = (
    "Holds column names, category labels, common values and rounded quantiles, with their shares. "
    "It holds no real row, identifier or free text, but it is not differentially private: "
    "treat it as you would treat its twin."
)
BOOTSTRAP_HOLDS = "Holds every real value of each number and date, column by column, and its twins repeat them."
PRIVATE_HOLDS = "Holds only the domain and what was computed from noisy counts. The seed and the noise are not in it."
FROM_DATA_HOLDS = "A domain that was read from the rows has every real label, and the exact extremes."
NO_BUDGET = "No privacy budget: there is no ledger and no formal guarantee."
HISTORIES_HOLDS = "Holds more such models, of a person's first row and of the rows that follow. None holds a history."
SURVEY_HOLDS = "Holds the totals to which weights are calibrated, and how alike clusters are. It holds no real cluster."
PROSE_HOLDS = "Of learned text, holds the words and short runs that ten people share, and a network on those."
SHOWN_LABELS = 3


def summarise(model: FittedModel) -> dict[str, Any]:
    structure = model.structure
    tables = {name: _table(model, name) for name in model.shown}
    summary: dict[str, Any] = {"format": FORMAT, "method": model.method, "settings": model.settings}
    if structure.is_lone:
        table = model.lone.table
        summary |= {key: tables[structure.person][key] for key in ("rows", "columns", "suppressed")}
        summary |= {"target": table.target, "person": dataclasses.asdict(table.person) if table.person else None}
        if (sequences := model.lone.sequences) and (lengths := _lengths(model)):
            order = tables[structure.person]["order"]
            summary["histories"] = {"order": order, "lengths": lengths, "columns": sequences.describe(table)}
    if not model.is_bare:
        summary = {"person": structure.person, "people": model.people, "tables": tables} | summary
    return summary | {
        "rules": model.rules,
        **({"survey": survey_lines(model)} if model.survey else {}),
        "privacy": model.guarantee and model.guarantee.to_dict(),
        "holds": _holds(model),
    }


def _table(model: FittedModel, name: str) -> dict[str, Any]:
    table = model.tables[name]
    node = model.structure.nodes[name]
    own = table.generator and table.generator.table
    return {
        "rows": table.rows,
        "public": node.public,
        "key": node.primary_key,
        "order": table.order.column,
        "links": [dataclasses.asdict(edge.link) | {"role": edge.role} for edge in model.structure.shown_edges(name)],
        "columns": {
            column.name: {"kind": column.kind, "values": _values(own, column), "reason": column.reason}
            for column in own.columns.values()
            if not column.name.startswith(DERIVED)
        }
        if own
        else {},
        "rules": model.rules_of(name),
        "suppressed": table.suppressed,
    }


def describe(model: FittedModel) -> str:
    summary = summarise(model)
    settings = ", ".join(f"{key}={value}" for key, value in model.settings.items())
    lines = [f"Method: {model.method}" + f" ({settings})" * bool(settings)]
    unit = "Rows" if model.structure.is_lone else "People"
    lines.append(f"{unit}: {model.people:,}{' (a noisy count)' * bool(model.guarantee)}")
    lines += [f"Target: {summary.get('target')}"] * bool(summary.get("target"))
    lines += [*person_lines(model), *prose_lines(model), *survey_lines(model)]
    sections = {}
    if model.structure.is_lone:
        sections = {"Columns": _column_rows(summary), "Rules": model.rules or ["none"]}
        if histories := summary.get("histories"):
            sections["Histories"] = [
                *history_lines(model),
                *aligned_rows(list(map(list, histories["columns"].items()))),
            ]
        sections["Suppressed"] = summary["suppressed"] or ["nothing"]
    for name, table in {} if model.structure.is_lone else summary["tables"].items():
        sections[f"{name} ({table['rows']:,} rows{', public' * table['public']})"] = [
            f"Primary key: {listing(table['key']) or 'none'}",
            *(f"Foreign key: {listing(one['columns'])} -> {one['to']} ({one['role']})" for one in table["links"]),
            *[f"Order: {table['order']}"] * bool(table["order"]),
            *_column_rows(table),
            *(f"Rule: {text}" for text in table["rules"]),
            *(f"Suppressed: {text}" for text in table["suppressed"]),
        ]
    sections["Privacy"] = model.guarantee.lines() if model.guarantee else [NO_BUDGET]
    sections[f"The file (format {FORMAT})"] = summary["holds"]
    for title, entries in sections.items():
        lines += ["", title, *(line for entry in entries for line in _indented(entry))]
    return "\n".join(lines)


def person_lines(model: FittedModel) -> list[str]:
    if not model.structure.is_lone:
        return [describe_people_table(model.structure)]
    person = model.lone.table.person
    return describe_person(person) if person else []


def prose_lines(model: FittedModel) -> list[str]:
    names = [one.column if model.structure.is_lone else f"{one.table}.{one.column}" for one in model.prose]
    sizes = [
        f"{name} ({len(one.prose.writer.vocabulary):,} words)" for name, one in zip(names, model.prose, strict=True)
    ]
    return [f"Text is learned, from what many people share: {listing(sizes, 10)}."] * bool(sizes)


def survey_lines(model: FittedModel) -> list[str]:
    if not (survey := model.survey):
        return []
    lines = []
    for one in survey.weightings:
        names = [" x ".join(place.column for place in margin.columns) for margin in one.margins[1:]]
        by = f", by {listing(names, 6)}" * bool(names)
        whose = "the given" if one.is_given else "a noisy" if model.guarantee else "the real"
        how = f"calibrated to {whose} total of {one.total:,.0f}{by}" if one.total else "scaled to the twin's size"
        lines.append(f"Weight: {one.weight.column}, {how}.")
    if own := survey.clustering:
        within = f", within {listing([place.column for place in own.strata])}" * bool(own.strata)
        lines.append(f"Clusters: {own.cluster.column} has new ones, of about {own.sizes[-1]:,.0f} people{within}.")
    return lines


def history_lines(model: FittedModel) -> list[str]:
    if not (lengths := _lengths(model)):
        return []
    span = " to ".join(f"{end:,}" for end in dict.fromkeys(lengths))
    if members := model.lone.table.members:
        pointers = listing([pointer.column for pointer in members.pointers])
        return [f"Households of {span} members, who point at each other's {members.key} in {pointers}."]
    return [describe_order(model.tables[model.structure.person].order), f"Each person has {span} rows."]


def _lengths(model: FittedModel) -> list[int]:
    lengths = model.lone.lengths if model.structure.is_lone else None
    return [int(end) for end in lengths.bins.span] if lengths and lengths.bins else []


def _column_rows(table: dict[str, Any]) -> list[str]:
    return aligned_rows([[name, column["kind"], column["values"]] for name, column in table["columns"].items()])


def _holds(model: FittedModel) -> list[str]:
    holds = [BOOTSTRAP_HOLDS if model.settings.get("marginal") == "bootstrap" else HOLDS]
    if model.guarantee:
        holds = [PRIVATE_HOLDS + f" {FROM_DATA_HOLDS}" * model.guarantee.domain_from_data]
    if public := [name for name, node in model.structure.nodes.items() if node.public]:
        holds.append(f"The exception is the public tables, which it holds whole: {listing(public)}.")
    if model.structure.is_lone and (generator := model.lone.table.generator):
        holds += generator.describe()
    holds += [PROSE_HOLDS] * bool(model.prose)
    holds += [SURVEY_HOLDS] * bool(model.survey)
    return holds + [HISTORIES_HOLDS] * bool(_lengths(model))


def _values(model: TableModel, column: Column) -> str:
    marginal = model.variables.column_marginal(column.name)
    if column.kind in INVENTED:
        text = "learned" if column.kind == "prose" else "invented"
    elif isinstance(column.codec, LabelCodec):
        text = listing([str(label)[:20] for label in column.codec.series.head(SHOWN_LABELS)])
        if len(column.codec.labels) > SHOWN_LABELS:
            text += f" and {len(column.codec.labels) - SHOWN_LABELS:,} more"
    elif marginal and marginal.bins:
        ends = [column.codec.show(end) for end in marginal.bins.span]
        text = " to ".join(f"{end:.6g}" if isinstance(end, float) else str(end) for end in ends)
    else:
        text = "none" if marginal else "computed"
    return f"{text}; {marginal.missing_share:.1%} missing" if marginal and marginal.missing_share > 0 else text


def _indented(entry: str) -> list[str]:
    is_prose = entry.endswith(".")
    return textwrap.wrap(entry, 110, initial_indent="  ", subsequent_indent="  ") if is_prose else [f"  {entry}"]
