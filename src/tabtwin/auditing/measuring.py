"""Running every check of an audit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.analysis.running import check_columns
from tabtwin.auditing.alignment import align, align_draw, under_other_reading
from tabtwin.auditing.closeness import measure_closeness
from tabtwin.auditing.embedding import RowEmbedding
from tabtwin.auditing.fidelity import coverage, detector, marginals, missing_patterns, pairs, violations
from tabtwin.auditing.fidelity.results import Fidelity
from tabtwin.auditing.histories.measuring import HistoryResults, measure_histories
from tabtwin.auditing.privacy import column_sets, copies, identifiers, inference, membership, people, texts
from tabtwin.auditing.privacy.results import Privacy, RowAttacks
from tabtwin.auditing.tables import AuditTables, Capped
from tabtwin.auditing.utility.tasks import stand_in_targets
from tabtwin.auditing.utility.tstr import Utility, UtilityOptions, measure_utility
from tabtwin.dp.guarantee import Guarantee
from tabtwin.dp.owner import Miss
from tabtwin.errors import TabtwinError
from tabtwin.progress import Progress, silent
from tabtwin.rules.occurrences import Occurrence
from tabtwin.schema.kinds import is_plainly_personal
from tabtwin.schema.spec import INVENTED, Kind, Schema
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas

# A twin that was made with the same seed must not share the audit's random choices.
CHECK_STREAMS = 2**40
SEARCH_STREAM = 2**42
CHECKS = (
    "closeness",
    "pairs",
    "regions",
    "detector",
    "membership",
    "attributes",
    "identifiability",
    "utility",
    "histories",
)


@dataclass(frozen=True, kw_only=True)
class AuditPlan:
    schema: Schema
    seed: int
    utility: UtilityOptions = field(default_factory=UtilityOptions)
    draws: Sequence[Table] = ()  # further samples from the twin's model
    guarantee: Guarantee | None = None
    misses: Sequence[Miss] = ()  # real cells that a private twin's domain does not cover
    stand_ins: Sequence[str] | None = None  # what is predicted with no target; by default it is chosen
    audits: int = 1  # of which the worst counts
    progress: Progress = silent


@dataclass(frozen=True, kw_only=True)
class AuditResults:
    train_rows: int
    holdout_rows: int
    synthetic_rows: int
    kinds: dict[str, Kind]
    absent: list[str]  # real columns of data that the twin lacks
    uncompared: list[str]  # columns that are taken for identifiers or free text, but are not plainly personal
    caps: dict[Capped, int]
    guarantee: Guarantee | None
    misses: list[Miss]
    fidelity: Fidelity | None  # None where every column is an identifier or a text
    utility: Utility
    privacy: Privacy
    other_reading: Privacy | None  # with other people, where the person is a guess
    audits: int
    histories: HistoryResults | None  # None where the real people have none


def measure_audit(train: Table, synthetic: Table, holdout: Table, plan: AuditPlan) -> AuditResults:
    tables = align(train, synthetic, holdout, plan.schema)
    target = plan.utility.target
    if target is not None and target not in train.frame:
        tables.header.layout.name_of(target)  # raises, unless it is a part of a cell
    if target is not None and target not in tables.names:
        why = "is not in the synthetic table" if target in tables.absent else "is an identifier, a text or dropped"
        raise TabtwinError(f"The target {target!r} {why}. Name another, or change its kind in a schema.")
    if plan.guarantee is None:  # under a budget, no row may stop the audit of a finished twin
        for analysis in plan.utility.analyses:
            check_columns(analysis, tables.schema)
    streams = dict(zip(CHECKS, np.random.default_rng([plan.seed, CHECK_STREAMS]).spawn(len(CHECKS)), strict=True))
    search = np.random.default_rng([plan.seed, SEARCH_STREAM])
    with serial_blas():
        fidelity, attacks = _on_values(tables, plan, streams) if tables.names else (None, None)
        privacy = _privacy(tables, attacks, search)
        other_reading = None
        if other := under_other_reading(tables):
            own = attacks and replace(
                attacks, copies=copies.count_copies(other, measure_closeness(other, RowEmbedding(other), search))
            )
            other_reading = _privacy(other, own, search)
        histories = measure_histories(tables, streams["histories"])
        plan.progress("Auditing utility")
        targets = [] if target is None else [target]
        if target is None and plan.stand_ins is not None:
            targets = [name for name in plan.stand_ins if name in tables.names]
        elif target is None and fidelity:
            targets = stand_in_targets(
                tables, fidelity.pairs, [one.rule for one in fidelity.rules if not isinstance(one.rule, Occurrence)]
            )
        draws = [align_draw(draw, tables) for draw in plan.draws]
        utility = measure_utility(tables, targets, plan.utility, draws, streams["utility"])
    return AuditResults(
        train_rows=len(tables.train),
        holdout_rows=len(tables.holdout),
        synthetic_rows=len(tables.synthetic),
        kinds={name: column.kind for name, column in tables.columns.items()},
        absent=[name for name, kind in tables.absent.items() if kind not in INVENTED],
        uncompared=[name for name in tables.schema.named(*INVENTED) if _is_doubtful(tables, name)],
        caps=tables.caps,
        guarantee=plan.guarantee,
        misses=list(plan.misses),
        fidelity=fidelity,
        utility=utility,
        privacy=privacy,
        other_reading=other_reading,
        audits=plan.audits,
        histories=histories,
    )


def _privacy(tables: AuditTables, attacks: RowAttacks | None, rng: np.random.Generator) -> Privacy:
    return Privacy(
        people=people.measure_people(tables),
        identifiers=identifiers.measure_identifiers(tables),
        personal_labels=identifiers.count_personal_labels(tables),
        rows=attacks,
        column_sets=column_sets.search_column_sets(tables, rng),
        texts=texts.search_texts(tables, rng),
    )


def _is_doubtful(tables: AuditTables, name: str) -> bool:
    is_settled = tables.schema.columns[name].is_owners_word or name in tables.view.personal
    return not (is_settled or name in tables.view.person.columns or is_plainly_personal(tables.train.frame[name]))


def _on_values(
    tables: AuditTables, plan: AuditPlan, streams: dict[str, np.random.Generator]
) -> tuple[Fidelity, RowAttacks]:
    """The checks that need at least one column of labels or quantities."""
    plan.progress("Auditing fidelity")
    embedding = RowEmbedding(tables)
    closeness = measure_closeness(tables, embedding, streams["closeness"])
    fidelity = Fidelity(
        columns=[marginals.compare_column(tables, name) for name in tables.names],
        pairs=pairs.compare_pairs(tables, streams["pairs"]),
        rules=violations.count_violations(tables),
        missing_patterns=missing_patterns.compare_patterns(tables),
        classes=coverage.compare_classes(tables),
        lacking_regions=coverage.find_lacking_regions(tables, embedding, streams["regions"]),
        far_rows=coverage.share_of_far_rows(closeness),
        detection=detector.detect(tables, streams["detector"]),
    )
    plan.progress("Auditing privacy")
    attacks = RowAttacks(
        copies=copies.count_copies(tables, closeness),
        membership=membership.attack_membership(tables, embedding, streams["membership"]),
        secrets=inference.infer_attributes(tables, embedding, plan.utility.target, streams["attributes"]),
        identifiability=inference.measure_identifiability(tables, embedding, streams["identifiability"]),
    )
    return fidelity, attacks
