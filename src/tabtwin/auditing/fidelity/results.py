"""What the checks of fidelity found."""

from dataclasses import dataclass

from tabtwin.auditing.estimates import Figure
from tabtwin.auditing.fidelity.coverage import Classes, LackingRegion
from tabtwin.auditing.fidelity.detector import Detection
from tabtwin.auditing.fidelity.marginals import ColumnComparison
from tabtwin.auditing.fidelity.missing_patterns import PatternComparison
from tabtwin.auditing.fidelity.pairs import PairComparison
from tabtwin.auditing.fidelity.violations import Violations


@dataclass(frozen=True, kw_only=True)
class Fidelity:
    columns: list[ColumnComparison]
    pairs: PairComparison | None  # None with one column
    rules: list[Violations]
    missing_patterns: PatternComparison | None  # None where no cell is missing
    classes: Classes
    lacking_regions: list[LackingRegion]
    far_rows: Figure
    detection: Detection
