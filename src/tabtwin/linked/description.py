"""A model of histories in words and as plain data, for `inspect`."""

from typing import Any

from tabtwin.linked.codings import Ageing, Anchored, Coding, Repeated, Scaled, Sticky
from tabtwin.linked.history_model import FittedTable, HistoryModel
from tabtwin.linked.names import last_step
from tabtwin.linked.sequence_model import SequenceModel
from tabtwin.model import description
from tabtwin.model.table_model import TableModel
from tabtwin.rules.across import previous
from tabtwin.rules.kinds import Fixing, quoted
from tabtwin.schema.order import describe_order
from tabtwin.wording import aligned_rows


def summarise(fitted: FittedTable) -> dict[str, Any]:
    summary = description.summarise(fitted.single) | {"rules": fitted.rules}
    if histories := fitted.histories:
        assert histories.lengths.cells
        summary["holds"] += _holds(histories.sequences)
        summary["histories"] = {
            "order": histories.order.column,
            "lengths": [int(end) for end in histories.lengths.cells.span],
            "columns": how_drawn(histories.sequences, fitted.single),
        }
    return summary


def describe(fitted: FittedTable) -> str:
    histories = fitted.histories
    if histories is None:
        return description.describe(fitted.single)
    summary = summarise(fitted)
    rows = aligned_rows([[name, how] for name, how in summary["histories"]["columns"].items()])
    sections = {"Histories": [*history_lines(histories), *rows], "Rules": fitted.rules or ["none"]}
    return description.describe(fitted.single, sections, _holds(histories.sequences))


def history_lines(histories: HistoryModel) -> list[str]:
    assert histories.lengths.cells
    fewest, most = (f"{end:,.0f}" for end in histories.lengths.cells.span)
    return [
        describe_order(histories.order),
        f"Each person has {fewest if fewest == most else f'{fewest} to {most}'} rows.",
    ]


def how_drawn(model: SequenceModel, table: TableModel) -> dict[str, str]:
    texts = dict.fromkeys(model.traits, "fixed")
    if model.timeline:
        texts[model.timeline.column] = "the time, as gaps"
    if later := model.later:
        texts |= {coding.column: _in_words(coding) for coding in later.codings}
        texts |= {rule.column: "by a rule" for rule in later.rules.built if isinstance(rule, Fixing)}
    return {name: texts[name] for name in table.columns}


def _in_words(coding: Coding) -> str:
    match coding:
        case Sticky() | Repeated():
            return "often stays as it was"
        case Ageing():
            return f"steps with {coding.time}"
        case Scaled():
            return "on the scale of its label"
        case Anchored():
            return _anchor_in_words(coding)
        case _:
            return "drawn given the rows before"


def _anchor_in_words(coding: Anchored) -> str:
    base = previous(coding.column) if coding.is_step else coding.base
    text = f"follows {quoted(base)}"
    if len(coding.added) == 2 and coding.added[1] == previous(coding.added[0]):
        text += f" and the change in {coding.added[0]}"
    elif coding.added == [last_step(coding.column)]:
        text += " and its last step"
    elif coding.signed_by:
        text += f" ± {quoted(coding.added[0])}, as {coding.signed_by} says"
    else:
        signs = ["+" if factor > 0 else "-" for factor in coding.factors]
        text += "".join(f" {sign} {quoted(name)}" for sign, name in zip(signs, coding.added, strict=True))
    return f"{text}, or starts anew" if coding.resets else text


def _holds(model: SequenceModel) -> list[str]:
    stages = len(model.first.stages) + (len(model.later.stages) if model.later else 0)
    return [
        f"Holds {stages} more such models, of a person's first row and of the rows that follow. None holds a history."
    ]
