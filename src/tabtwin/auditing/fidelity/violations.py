"""How often the twin breaks the rules that the training rows keep."""

import warnings
from dataclasses import replace

from tabtwin.auditing.estimates import Figures, Layer, graded, share
from tabtwin.auditing.trio import Trio
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.errors import TabtwinWarning, listing
from tabtwin.rules.kinds import Rule
from tabtwin.rules.selection import select_rules

WARN = 0.005
FAIL = 0.05  # share of rows, beyond the holdout's


def audit_rules(trio: Trio, layer: Layer) -> list[Rule]:
    choices = trio.schema.rules
    if trio.absent:  # declared rules may name a column that the twin lacks
        choices = replace(choices, keep=[], off=[], mappings=[])
    people = trio.train.people if trio.effective(trio.train) < len(trio.train) else None
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
        rules = select_rules(trio.train.values, trio.columns, choices, ColumnSettings().min_count, people).all
    entries: list[Figures] = []
    for rule in rules:
        twin, fresh = (rule.broken(rows.values, trio.columns) for rows in (trio.synthetic, trio.holdout))
        broken = share(twin.sum(), len(twin), baseline=float(fresh.mean()))
        usual = share(fresh.sum(), len(fresh))
        level = graded(broken["low"] - usual["high"], WARN, FAIL)
        entries.append({"rule": rule.text, "violations": broken, "level": level})
    entries.sort(key=lambda entry: (entry["level"] != "fail", -entry["violations"]["value"]))
    layer.figures["rules"] = entries
    if flagged := [entry for entry in entries if entry["level"] != "pass"]:
        names = [f"{entry['rule']} ({entry['violations']['count']:,} rows)" for entry in flagged]
        layer.report(
            flagged[0]["level"],
            f"The twin breaks rules that the real rows keep: {listing(names, 2)}.",
            "Make the twin with tabtwin, with rule discovery on, or drop those rows.",
            under_budget="No rule is read from the rows under a budget. Declare the public ones under [rules].",
        )
    return rules
