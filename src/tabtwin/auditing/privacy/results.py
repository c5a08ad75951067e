"""What the attacks found."""

from dataclasses import dataclass

from tabtwin.auditing.estimates import Figure
from tabtwin.auditing.privacy.column_sets import ColumnSets
from tabtwin.auditing.privacy.copies import Copies
from tabtwin.auditing.privacy.identifiers import RealValues
from tabtwin.auditing.privacy.inference import Secret
from tabtwin.auditing.privacy.membership import Membership
from tabtwin.auditing.privacy.people import PeopleFound
from tabtwin.auditing.privacy.texts import RepeatedText


@dataclass(frozen=True, kw_only=True)
class RowAttacks:
    copies: Copies
    membership: Membership
    secrets: list[Secret]  # none where the tables are too small
    identifiability: Figure


@dataclass(frozen=True, kw_only=True)
class Privacy:
    people: PeopleFound
    identifiers: list[RealValues]
    personal_labels: dict[str, int]  # by column, the real labels in the twin that seem to name someone
    rows: RowAttacks | None  # None where every column is an identifier or a text
    column_sets: ColumnSets
    texts: list[RepeatedText]
