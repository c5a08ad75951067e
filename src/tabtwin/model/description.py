"""A model in words and as plain data, for `inspect`."""

import dataclasses
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column
from tabtwin.dp.guarantee import Guarantee
from tabtwin.errors import listing
from tabtwin.model.storage.document import FORMAT
from tabtwin.model.table_model import TableModel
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
SHOWN_LABELS = 3


def summarise(model: TableModel) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "method": model.method_name,
        "settings": model.settings,
        "rows": model.rows,
        "target": model.target,
        "person": dataclasses.asdict(model.person) if model.person else None,
        "columns": {
            name: {"kind": column.kind, "values": _values(model, column), "reason": column.reason}
            for name, column in model.columns.items()
        },
        "rules": [rule.text for rule in model.rules.all],
        "suppressed": model.suppressed,
        "privacy": model.guarantee.to_dict() if model.guarantee else None,
        "holds": _holds(model),
    }


def describe(model: TableModel, more: Mapping[str, list[str]] | None = None, holds: Sequence[str] = ()) -> str:
    """`more` has further sections, or other entries for some."""
    settings = ", ".join(f"{key}={value}" for key, value in model.settings.items())
    lines = [f"Method: {model.method_name} ({settings})"]
    lines.append(f"Rows: {model.rows:,} (a noisy count)" if model.guarantee else f"Rows: {model.rows:,}")
    if model.target:
        lines.append(f"Target: {model.target}")
    if model.person:
        lines += describe_person(model.person)
    columns = [[name, column.kind, _values(model, column)] for name, column in model.columns.items()]
    sections = {
        "Columns": aligned_rows(columns),
        "Rules": [rule.text for rule in model.rules.all] or ["none"],
        **(more or {}),
        "Suppressed": model.suppressed or ["nothing"],
        "Privacy": model.guarantee.lines() if model.guarantee else [NO_BUDGET],
        f"The file (format {FORMAT})": [*_holds(model), *holds],
    }
    for title, entries in sections.items():
        lines += ["", title, *(line for entry in entries for line in indented(entry))]
    return "\n".join(lines)


def private_holds(guarantee: Guarantee) -> str:
    return f"{PRIVATE_HOLDS} {FROM_DATA_HOLDS}" if guarantee.domain_from_data else PRIVATE_HOLDS


def _holds(model: TableModel) -> list[str]:
    if model.guarantee is None:
        of_columns = BOOTSTRAP_HOLDS if model.settings.get("marginal") == "bootstrap" else HOLDS
    else:
        of_columns = private_holds(model.guarantee)
    return [of_columns, *(model.generator.describe() if model.generator else [])]


def _values(model: TableModel, column: Column) -> str:
    marginal = model.variables.column_marginal(column.name)
    if column.kind in INVENTED:
        text = "invented"
    elif isinstance(column.codec, LabelCodec):
        text = listing([str(label)[:20] for label in column.codec.series.head(SHOWN_LABELS)])
        if len(column.codec.labels) > SHOWN_LABELS:
            text += f" and {len(column.codec.labels) - SHOWN_LABELS:,} more"
    elif marginal and marginal.cells:
        ends = [column.codec.show(end) for end in marginal.cells.span]
        text = " to ".join(f"{end:.6g}" if isinstance(end, float) else str(end) for end in ends)
    else:
        text = "none" if marginal else "computed"
    return f"{text}; {marginal.missing_share:.1%} missing" if marginal and marginal.missing_share > 0 else text


def indented(entry: str) -> list[str]:
    is_prose = entry.endswith(".")
    return textwrap.wrap(entry, 110, initial_indent="  ", subsequent_indent="  ") if is_prose else [f"  {entry}"]
