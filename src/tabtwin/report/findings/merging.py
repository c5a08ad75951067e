"""From all findings of a layer to those that a reader needs: the worst first, and each thing once."""

from tabtwin.auditing.levels import SEVERITY
from tabtwin.errors import listing
from tabtwin.report.data.figures import Data

NAMED_TABLES = 12
KEEP = "rules.keep = ["


def ranked(findings: list[Data]) -> list[Data]:
    return sorted(findings, key=lambda one: -SEVERITY.index(one["level"]))


def merged(findings: list[Data]) -> list[Data]:
    """One check's findings of one level on several tables become one, which names them all."""
    groups: dict[tuple[str, str, int], list[Data]] = {}
    for one in _with_one_list_of_rules(ranked(findings)):
        # A table's second finding of a check is about something else than its first.
        place = 0
        while any(_place(other) == _place(one) for other in groups.get((one["check"], one["level"], place), ())):
            place += 1
        groups.setdefault((one["check"], one["level"], place), []).append(one)
    return [_joined(group) for group in groups.values()]


def _with_one_list_of_rules(findings: list[Data]) -> list[Data]:
    """TOML takes a key once, so the first finding that advises a rule for a table advises them all."""
    findings = [dict(one) for one in findings]
    first: dict[str, Data] = {}
    for one in findings:
        key, _, rules = one["schema"].partition(KEEP)
        if rules and (earlier := first.setdefault(key, one)) is not one:
            joined = f"{earlier['schema'].removesuffix(']')}, {rules}"
            earlier |= {"schema": joined, "advice": earlier["advice"].replace(earlier["schema"], joined)}
            one |= {"schema": "", "advice": ""}
    return findings


def _place(finding: Data) -> str | None:
    place: str | None = finding.get("place", finding["table"])
    return place


def _with_columns(finding: Data) -> str | None:
    is_bare = "place" in finding or not finding["columns"]
    return _place(finding) if is_bare else f"{finding['table']} ({listing(finding['columns'], 3)})"


def _joined(group: list[Data]) -> Data:
    first, *others = group
    text = f"{_place(first)}: {first['text']}" if _place(first) else first["text"]
    if others:
        text += f" Likewise in {listing(map(_with_columns, others), NAMED_TABLES)}."
    finding = {key: value for key, value in first.items() if key != "place"} | {"text": text}
    finding["tables"] = list(dict.fromkeys(one["table"] for one in group if one["table"]))
    for key, separator in (("flags", " "), ("schema", "\n")):
        if first[key]:
            finding[key] = separator.join(dict.fromkeys(one[key] for one in group if one[key]))
            finding["advice"] = first["advice"].replace(first[key], finding[key])
    return finding
