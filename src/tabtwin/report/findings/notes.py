"""What a reader should know about how an audit was run."""

from tabtwin.auditing.fidelity.grading import is_shifted
from tabtwin.auditing.measuring import AuditResults
from tabtwin.auditing.tables import Capped
from tabtwin.errors import listing
from tabtwin.schema.spec import INVENTED

SAMPLED = "used a random sample of at most {:,} rows from each table."
CAPS = {
    Capped.NEAR_COPY_POOL: "Near copies were sought among a random {:,} real rows; exact copies among all.",
    Capped.NEAR_COPIES: f"The search for near copies {SAMPLED}",
    Capped.PAIR_COLUMNS: "Pairs were compared among the first {} columns; the detector saw all.",
    Capped.PAIRS: f"The comparison of pairs {SAMPLED}",
    Capped.MATRICES: "The association matrices compare {:,} random rows from each table.",
    Capped.REGIONS: f"The search for missing regions {SAMPLED}",
    Capped.DETECTOR: "The detector used {:,} random rows from each table.",
    Capped.MEMBERSHIP: "The membership attacks used a random sample of at most {:,} people from each table.",
    Capped.NEAREST_SYNTHETIC: f"The search for the nearest synthetic row {SAMPLED}",
    Capped.ATTRIBUTES: f"Attribute inference {SAMPLED}",
    Capped.COLUMN_SETS: "Sets of columns were searched in a random {:,} real rows.",
    Capped.TRAINING: f"Model training {SAMPLED}",
    Capped.TESTING: f"Model testing {SAMPLED}",
    Capped.EFFECTS: f"The comparison of effects {SAMPLED}",
    Capped.ANALYSES: f"Your analyses each {SAMPLED}",
}


def audit_notes(results: AuditResults) -> list[str]:
    notes = []
    people = results.privacy.people
    if people.most_rows > 1:
        names = listing(people.person.columns, 4)
        notes.append(f"Rows that agree on {names} are one person, so rows are not people: the attacks count people.")
    if people.extra_columns:
        extra = listing(map(repr, people.extra_columns))
        notes.append(f"Only the synthetic table has {extra}; it was searched for real identifiers and text.")
    if results.fidelity and (shifted := [one.name for one in results.fidelity.columns if is_shifted(one)]):
        notes.append(f"The holdout differs from the training rows in {listing(shifted, 4)}. Choose it at random.")
    if invented := [name for name, kind in results.kinds.items() if kind in INVENTED and kind != "prose"]:
        notes.append(f"Identifiers and free text are checked for leaks, and not for likeness: {listing(invented, 6)}.")
    notes += [CAPS[step].format(size) for step, size in results.caps.items()]
    utility = results.utility
    if utility.target is None and utility.targets:
        targets = listing(utility.targets)
        notes.append(f"No target was named, so {targets} were predicted in turn; the utility figures are their means.")
    notes += [
        f"{rows:,} holdout row(s) have no {name}, and were not scored." for name, rows in utility.unscored.items()
    ]
    return notes
