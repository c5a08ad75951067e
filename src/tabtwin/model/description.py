"""A model in words and as plain data, for `inspect`."""

import dataclasses
import textwrap
from typing import Any

import numpy as np

from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column
from tabtwin.errors import listing
from tabtwin.model.blueprint import Blueprint
from tabtwin.model.storage import FORMAT
from tabtwin.schema.people import describe_person
from tabtwin.schema.spec import INVENTED
from tabtwin.wording import aligned_rows

HOLDS = (
    "Holds column names, category labels, common values and rounded quantiles, with their shares. "
    "It holds no real row, identifier or free text, but it is not differentially private: "
    "treat it as you would treat its twin."
)
PRIVATE_HOLDS = "Holds only the domain and what was computed from noisy counts. The seed and the noise are not in it."
FROM_DATA_HOLDS = " A domain that was read from the rows has every real label, and the exact extremes."


def _holds(blueprint: Blueprint) -> str:
    if blueprint.guarantee is None:
        return HOLDS
    return PRIVATE_HOLDS + FROM_DATA_HOLDS * blueprint.guarantee.domain_from_data


def summarise(blueprint: Blueprint) -> dict[str, Any]:
    holds = [
        _holds(blueprint),
        *(blueprint.generator.describe() if blueprint.generator else []),
    ]
    if blueprint.settings.get("marginal") == "bootstrap":
        holds[0] = "Holds every real value of each number and date, column by column, and its twins repeat them."
    return {
        "format": FORMAT,
        "method": blueprint.method,
        "settings": blueprint.settings,
        "rows": blueprint.rows,
        "target": blueprint.target,
        "person": blueprint.person and dataclasses.asdict(blueprint.person),
        "columns": {
            name: {"kind": column.kind, "values": _domain(blueprint, column), "reason": column.reason}
            for name, column in blueprint.columns.items()
        },
        "rules": [rule.text for rule in blueprint.rules.all],
        "suppressed": blueprint.suppressed,
        "privacy": blueprint.guarantee and blueprint.guarantee.to_dict(),
        "holds": holds,
    }


def _domain(blueprint: Blueprint, column: Column) -> str:
    marginal = blueprint.own_marginal(column.name)
    if column.kind in INVENTED:
        text = "invented"
    elif isinstance(column.codec, LabelCodec):
        text = listing([str(label)[:20] for label in column.codec.series.head(3)])
        text += f" and {len(column.codec.labels) - 3:,} more" * (len(column.codec.labels) > 3)
    elif marginal and marginal.cells:
        ends = [column.codec.show(end) for end in marginal.cells.span]
        text = " to ".join(f"{end:.6g}" if isinstance(end, float) else str(end) for end in ends)
    else:
        text = "none" if marginal else "computed"
    missing = float(marginal.shares[np.isnan(marginal.levels)].sum()) if marginal else 0
    return text + f"; {missing:.1%} missing" * (missing > 0)


def describe(blueprint: Blueprint) -> str:
    summary = summarise(blueprint)
    guarantee = blueprint.guarantee
    settings = ", ".join(f"{key}={value}" for key, value in blueprint.settings.items())
    lines = [
        f"Method: {blueprint.method} ({settings})",
        f"Rows: {blueprint.rows:,}" + " (a noisy count)" * bool(guarantee),
    ]
    lines += [f"Target: {blueprint.target}"] if blueprint.target else []
    lines += describe_person(blueprint.person) if blueprint.person else []
    columns = [[name, column["kind"], column["values"]] for name, column in summary["columns"].items()]
    sections = {
        "Columns": aligned_rows(columns),
        "Rules": summary["rules"] or ["none"],
        "Suppressed": blueprint.suppressed or ["nothing"],
        "Privacy": guarantee.lines()
        if guarantee
        else ["No privacy budget: there is no ledger and no formal guarantee."],
        f"The file (format {FORMAT})": summary["holds"],
    }
    for title, entries in sections.items():
        lines += ["", title, *(line for entry in entries for line in _indented(entry))]
    return "\n".join(lines)


def _indented(entry: str) -> list[str]:
    is_prose = entry.endswith(".")
    return textwrap.wrap(entry, 110, initial_indent="  ", subsequent_indent="  ") if is_prose else [f"  {entry}"]
