"""The findings on privacy. Those that passed are left out later."""

from collections.abc import Iterator

from tabtwin.auditing.estimates import Estimate
from tabtwin.auditing.levels import Level
from tabtwin.auditing.privacy.copies import Copies
from tabtwin.auditing.privacy.grading import CONCLUSIVE_PEOPLE, PrivacyGrades, RowGrades, most_exposed, repeats_holdout
from tabtwin.auditing.privacy.membership import Membership
from tabtwin.auditing.privacy.people import PeopleFound
from tabtwin.auditing.privacy.results import Privacy
from tabtwin.auditing.privacy.singling import Singled
from tabtwin.errors import listing
from tabtwin.report.findings import advice
from tabtwin.report.findings.advice import Making, Paste
from tabtwin.report.findings.finding import Finding, nothing_to_compare
from tabtwin.schema.people import question

HOLDOUT_SEEN = "so the generator saw the holdout too, or other rows of its people"
OF_MARKS = ("copies", "sets", "texts")  # the checks that count what only one person has


def privacy_findings(results: Privacy, grades: PrivacyGrades) -> Iterator[Finding]:
    yield from _people(results.people, grades)
    yield from _identifiers(results, grades)
    yield nothing_to_compare(grades.nothing_to_compare)
    if results.rows:
        yield from _copies(results.rows.copies, grades.rows)
        yield from _membership(results.rows.membership, grades.rows)
        if secret := most_exposed(results.rows.secrets):
            yield leak(
                "attributes",
                grades.rows.attributes,
                f"The twin reveals {secret.column} for {secret.members:.0%} of the people it was made from, "
                f"against {secret.others:.0%} of others.",
            )
    for one in grades.column_sets:
        found = one.result
        people = _caught(found.singled)
        if found.is_whole_row:
            yield leak("sets", one.level, f"The twin repeats whole rows of {people}.")
        else:
            text = f"The twin repeats the {listing(found.columns, 6)} of {people}. No other real person has those."
            mending = [advice.without_real_rows, advice.kind(found.searched[:1], "drop")]
            yield Finding("sets", one.level, text, mending, found.columns)
    for text_column in grades.texts:
        name, singled = text_column.result
        text = f"The twin repeats rare words, or runs of words, from the {name} of {_caught(singled)}."
        yield Finding("texts", text_column.level, text, [advice.kind([name], "text")], [name])


def leak(check: str, level: Level, text: str) -> Finding:
    return Finding(check, level, text, advice.NO_COPIES if "copies" in check else [advice.without_real_rows])


def _caught(singled: Singled) -> str:
    if repeats_holdout(singled):
        return f"{singled.caught:,} training and {singled.control:,} held-out people, {HOLDOUT_SEEN}"
    rates = f"{singled.rate:.1%}, against {singled.control_rate:.1%} of held-out ones"
    return f"{singled.caught:,} training people ({rates})"


def _people(people: PeopleFound, grades: PrivacyGrades) -> Iterator[Finding]:
    person = people.person
    names = listing(person.columns, 4)
    capped = f"--max-rows {people.most_rows}"
    asked = person.columns if person.columns and set(person.columns) <= set(person.unsettled) else person.unsettled[:1]
    otherwise = f"--person {','.join(person.columns)}" if person.columns and asked != person.columns else "--no-person"

    def answer(making: Making) -> Paste | None:
        condition = f"If not, give {otherwise}. If so"
        return advice.flag("person", ",".join(asked), condition=condition, more=capped * bool(making.epsilon))(making)

    yield Finding("person", grades.open_question, question(person), [answer])
    yield Finding(
        "series",
        grades.one_series,
        f"The rows look like one long series over {people.series}, or a few. A twin that keeps its course protects no "
        "one whom the series is about, and no holdout can show what it gives away.",
        [advice.flag("no-person", condition="If each row is a person")],
    )
    if overruled := people.overruled:
        yield Finding(
            "overruled",
            grades.overruled,
            f"The declared person splits up what look like people: {listing(overruled.columns)}, since "
            f"{overruled.reason}. The attacks cannot see a leak of those.",
            [advice.flag("person", ",".join(overruled.columns))],
        )
    yield Finding(
        "rows under a budget",
        grades.rows_under_budget,
        f"People seem to have up to {people.most_rows:,} rows each, by {names}. The budget protects one row, so "
        "someone with k rows is protected only as by k times its μ, and the holdout has other rows of the same people.",
        [advice.flag("person", ",".join(person.columns), more=capped)],
    )
    if overlap := people.overlap:
        yield Finding(
            "overlap",
            grades.overlap,
            f"{overlap.shared:,} of the holdout's {overlap.holdout:,} people, by {names}, also have training rows, so "
            "it cannot show a leak. It must have people whom the generator never saw.",
        )
    yield Finding(
        "unchecked",
        grades.unchecked,
        f"Unchecked: {listing(people.unchecked)}. The training table has no such column, so the audit cannot tell "
        "whether the values are real.",
    )


def _identifiers(results: Privacy, grades: PrivacyGrades) -> Iterator[Finding]:
    for one in grades.identifiers:
        values = one.result
        text = f"Column {values.column} has {values.distinct:,} value(s) from the real {values.source}."
        if values.is_counter:
            text += " They may only be a counter that overlaps the real one."
        yield Finding("identifiers", one.level, text, [advice.kind([values.source], "identifier")], [values.column])
    for name, count in results.personal_labels.items():
        text = f"Column {name} has {count:,} real label(s) with what looks like a name, an address or a phone number."
        yield Finding("labels", grades.personal_labels, text, [advice.kind([name], "text")], [name])


def _copies(copies: Copies, grades: RowGrades) -> Iterator[Finding]:
    text = "The holdout's rows are also in the training rows, so it cannot show a leak."
    yield Finding("repeated holdout", grades.repeated_holdout, text)
    text = f"The twin has exact copies of {copies.exact.caught:,} unique training row(s)."
    yield leak("copies", grades.exact_copies, text)
    near = copies.near
    text = f"The twin has near copies of {near.caught:,} training row(s): a larger share than of rows it never saw."
    yield leak("near copies", grades.near_copies, text)
    people = f"{near.caught:,} training and {near.control:,} held-out people"
    text = f"The twin has copies or near copies of {people}, {HOLDOUT_SEEN}."
    yield Finding("holdout copies", grades.holdout_copies, text)


def _membership(membership: Membership, grades: RowGrades) -> Iterator[Finding]:
    yield Finding(
        "power",
        grades.few_people,
        f"With only {membership.fewest_people} people in one of the tables, the attacks cannot show that nobody is "
        f"exposed. They need {CONCLUSIVE_PEOPLE} in each, the holdout too.",
    )
    groups = [
        ("people", membership.everyone.auc, grades.membership),
        ("unusual people", membership.unusual.auc, grades.unusual_membership),
    ]
    for who, auc, level in groups:
        if not isinstance(auc, Estimate):
            continue
        if level == "inconclusive":
            yield Finding(
                "power", level, f"With so small a holdout, the attack's AUC could be as high as {auc.high:.2f}."
            )
        else:
            text = (
                f"An attacker can tell which {who} were in the real table better than by chance (AUC {auc.value:.2f})."
            )
            yield leak(f"membership of {who}", level, text)
