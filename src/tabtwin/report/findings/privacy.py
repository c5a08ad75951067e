"""The findings on privacy. Those that passed are left out later."""

from collections.abc import Iterator

from tabtwin.arguments import as_flags
from tabtwin.auditing.estimates import Estimate
from tabtwin.auditing.levels import Level
from tabtwin.auditing.privacy.copies import Copies
from tabtwin.auditing.privacy.grading import CONCLUSIVE_PEOPLE, PrivacyGrades, RowGrades, most_exposed, repeats_holdout
from tabtwin.auditing.privacy.membership import Membership
from tabtwin.auditing.privacy.people import PeopleFound
from tabtwin.auditing.privacy.results import Privacy
from tabtwin.auditing.privacy.singling import Singled
from tabtwin.errors import listing
from tabtwin.report.findings.finding import Finding, nothing_to_compare
from tabtwin.schema.people import answers, question

OWN_HOLDOUT = "Give a holdout of people whom the generator never saw."
ROW_BUDGET = "Give --person and --max-rows. Else someone with k rows is protected only as by k times the budget's μ."
HOLDOUT_SEEN = "so the generator saw the holdout too, or other rows of its people"
REFIT = "Do not hand this twin out. Refit under a privacy budget (--epsilon), or let tabtwin compare pick a method."


def privacy_findings(results: Privacy, grades: PrivacyGrades) -> Iterator[Finding]:
    yield from _people(results.people, grades)
    yield from _identifiers(results, grades)
    yield nothing_to_compare(grades.nothing_to_compare)
    if results.rows:
        yield from _copies(results.rows.copies, grades.rows)
        yield from _membership(results.rows.membership, grades.rows)
        if secret := most_exposed(results.rows.secrets):
            yield leak(
                grades.rows.attributes,
                f"The twin reveals {secret.column} for {secret.members:.0%} of the people it was made from, "
                f"against {secret.others:.0%} of others.",
            )
    for one in grades.column_sets:
        people = _caught(one.result.singled)
        if one.result.is_whole_row:
            yield leak(one.level, f"The twin repeats whole rows of {people}.")
        else:
            text = f"The twin repeats the {listing(one.result.columns, 6)} of {people}."
            yield leak(one.level, f"{text} Nobody else in the real table has those values.")
    for text_column in grades.texts:
        name, singled = text_column.result
        yield Finding(
            text_column.level,
            f"The twin repeats rare words, or runs of words, from the {name} of {_caught(singled)}.",
            "Do not hand this twin out as it is. Drop that column, or replace its text.",
        )


def leak(level: Level, text: str) -> Finding:
    return Finding(
        level,
        text,
        REFIT,
        "Do not hand this twin out. Lower ε, take no domain from the rows, and check that no person has several rows.",
    )


def _caught(singled: Singled) -> str:
    if repeats_holdout(singled):
        return f"{singled.caught:,} training and {singled.control:,} held-out people, {HOLDOUT_SEEN}"
    rates = f"{singled.rate:.1%}, against {singled.control_rate:.1%} of held-out ones"
    return f"{singled.caught:,} training people ({rates})"


def _people(people: PeopleFound, grades: PrivacyGrades) -> Iterator[Finding]:
    names = listing(people.person.columns, 4)
    with as_flags():  # as all the advice in a report is
        advice = answers(people.person)
    under_budget = "If so, give --person and --max-rows: else the budget protects one row. If not, give --no-person."
    yield Finding(grades.open_question, question(people.person), advice, under_budget)
    yield Finding(
        grades.one_series,
        f"The rows look like one long series over {people.series}. The holdout is part of the same series, so it "
        "cannot show what the twin gives away of whoever the series is about.",
        "If the series is about nobody, or each row is a person, give --no-person.",
    )
    if overruled := people.overruled:
        yield Finding(
            grades.overruled,
            f"The declared person splits up what look like people: {listing(overruled.columns)}, since "
            f"{overruled.reason}. The attacks cannot see a leak of those.",
            f"Give --person {','.join(overruled.columns)}, or declare none.",
            ROW_BUDGET,
        )
    yield Finding(
        grades.rows_under_budget,
        f"People seem to have up to {people.most_rows:,} rows each, by {names}. The budget protects one row, and the "
        "holdout has other rows of the same people.",
        ROW_BUDGET,
    )
    if overlap := people.overlap:
        yield Finding(
            grades.overlap,
            f"{overlap.shared:,} of the holdout's {overlap.holdout:,} people, by {names}, also have training rows, so "
            "it cannot show a leak.",
            OWN_HOLDOUT,
        )
    yield Finding(
        grades.unchecked,
        f"Unchecked: {listing(people.unchecked)}. The training table has no such column, so the audit cannot tell "
        "whether the values are real.",
        "Drop that from the twin, or audit with real tables that have it.",
    )


def _identifiers(results: Privacy, grades: PrivacyGrades) -> Iterator[Finding]:
    for one in grades.identifiers:
        values = one.result
        text = f"Column {values.column} has {values.distinct:,} value(s) from the real {values.source}."
        if values.is_counter:
            text += " They may only be a counter that overlaps the real one."
        yield Finding(one.level, text, "Do not hand this twin out as it is. Drop that column, or give it fresh values.")
    for name, count in results.personal_labels.items():
        yield Finding(
            grades.personal_labels,
            f"Column {name} has {count:,} real label(s) with what looks like a name, an address or a phone number.",
            "Read that column's labels, and remove those that name someone.",
        )


def _copies(copies: Copies, grades: RowGrades) -> Iterator[Finding]:
    text = "The holdout's rows are also in the training rows, so it cannot show a leak."
    yield Finding(grades.repeated_holdout, text, OWN_HOLDOUT)
    yield leak(grades.exact_copies, f"The twin has exact copies of {copies.exact.caught:,} unique training row(s).")
    near = copies.near
    text = f"The twin has near copies of {near.caught:,} training row(s): a larger share than of rows it never saw."
    yield leak(grades.near_copies, text)
    people = f"{near.caught:,} training and {near.control:,} held-out people"
    yield leak(grades.holdout_copies, f"The twin has copies or near copies of {people}, {HOLDOUT_SEEN}.")


def _membership(membership: Membership, grades: RowGrades) -> Iterator[Finding]:
    yield Finding(
        grades.few_people,
        f"With only {membership.fewest_people} people in one of the tables, "
        "the attacks cannot show that nobody is exposed.",
        f"Audit with at least {CONCLUSIVE_PEOPLE} people in each table, the holdout too.",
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
                level, f"The attack's AUC could be as high as {auc.high:.2f}.", "Audit with a larger holdout."
            )
        else:
            text = (
                f"An attacker can tell which {who} were in the real table better than by chance (AUC {auc.value:.2f})."
            )
            yield leak(level, text)
