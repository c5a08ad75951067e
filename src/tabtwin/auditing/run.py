"""The three layers of an audit, run in turn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tabtwin.auditing.closeness import measure_closeness
from tabtwin.auditing.estimates import Figures, Layer, not_computed
from tabtwin.auditing.features import Space
from tabtwin.auditing.fidelity.coverage import audit_classes, audit_regions
from tabtwin.auditing.fidelity.detector import audit_detection
from tabtwin.auditing.fidelity.domain import audit_misses
from tabtwin.auditing.fidelity.histograms import histogram
from tabtwin.auditing.fidelity.marginals import audit_marginals, audit_missing_patterns
from tabtwin.auditing.fidelity.pairs import audit_pairs
from tabtwin.auditing.fidelity.violations import audit_rules
from tabtwin.auditing.privacy.column_sets import audit_column_sets
from tabtwin.auditing.privacy.copies import audit_copies
from tabtwin.auditing.privacy.identifiers import audit_identifiers
from tabtwin.auditing.privacy.inference import audit_attributes, audit_identifiability
from tabtwin.auditing.privacy.membership import audit_membership
from tabtwin.auditing.privacy.people import audit_people
from tabtwin.auditing.privacy.texts import audit_texts
from tabtwin.auditing.trio import Trio, prepare
from tabtwin.auditing.utility.tasks import stand_in_targets
from tabtwin.auditing.utility.tstr import audit_utility
from tabtwin.dp.ledger import Guarantee
from tabtwin.dp.misses import Miss
from tabtwin.errors import TabtwinError
from tabtwin.schema.spec import Schema
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas


def run_audit(
    train: Table,
    synthetic: Table,
    holdout: Table,
    *,
    schema: Schema,
    target: str | None,
    seed: int,
    progress: Callable[[str], None],
    estimator: Any = None,
    metric: Any = None,
    draws: Sequence[Table] = (),
    guarantee: Guarantee | None = None,
    misses: Sequence[Miss] = (),
) -> Figures:
    """`draws` are further samples from the model that made `synthetic`.

    A private twin has a `guarantee`, and may have `misses`: real cells that its domain does not cover.
    """
    trio = prepare(train, synthetic, holdout, schema)
    if target is not None and target not in trio.names:
        why = "is not in the synthetic table" if target in trio.absent else "is an identifier, a text or dropped"
        raise TabtwinError(f"The target {target!r} {why}. Name another, or change its kind in a schema.")
    fidelity, utility, privacy = (Layer(is_private=guarantee is not None) for _ in range(3))
    # A stream of its own: a twin made with the same seed must not share the audit's random choices.
    streams = iter(np.random.default_rng([seed, 2**40]).spawn(8))
    audit_misses(misses, fidelity)
    audit_people(trio, privacy)
    audit_identifiers(trio, privacy)
    with serial_blas():
        if trio.names:
            progress("Auditing fidelity")
            space = Space(trio)
            closeness = measure_closeness(trio, space, next(streams))
            audit_marginals(trio, fidelity)
            for entry in fidelity.figures["columns"]:
                entry["histogram"] = histogram(trio, entry["column"])
            strengths = audit_pairs(trio, fidelity, next(streams))
            rules = audit_rules(trio, fidelity)
            audit_missing_patterns(trio, fidelity)
            audit_classes(trio, fidelity)
            audit_regions(trio, space, closeness, fidelity, next(streams))
            audit_detection(trio, fidelity, next(streams))
            progress("Auditing privacy")
            audit_copies(trio, closeness, privacy)
            audit_membership(trio, space, privacy, next(streams))
            audit_attributes(trio, space, privacy, target, next(streams))
            audit_identifiability(trio, space, privacy, next(streams))
            targets = [target] if target is not None else stand_in_targets(trio, strengths, rules)
        else:
            targets = []
            _nothing_to_compare(fidelity, privacy)
        search = np.random.default_rng([seed, 2**42])
        audit_column_sets(trio, privacy, search)
        audit_texts(trio, privacy, search)
        progress("Auditing utility")
        further = [trio.encoded(table) for table in draws]
        audit_utility(trio, utility, targets, target is not None, estimator, metric, further, next(streams))
    figures = _assembled(trio, {"fidelity": fidelity, "utility": utility, "privacy": privacy})
    return figures | {"guarantee": guarantee.to_dict() | {"steps": guarantee.steps()}} if guarantee else figures


def _nothing_to_compare(fidelity: Layer, privacy: Layer) -> None:
    for layer, key in ((fidelity, "detection_auc"), (privacy, "membership_auc")):
        layer.figures[key] = not_computed("every column is an identifier or a text")
        layer.report("inconclusive", "Every column is an identifier or a text.", "Set the columns' kinds in a schema.")


def _assembled(trio: Trio, layers: dict[str, Layer]) -> Figures:
    result = {
        "verdict": {name: layer.verdict for name, layer in layers.items()},
        "findings": {name: layer.findings for name, layer in layers.items()},
        "rows": {"train": len(trio.train), "holdout": len(trio.holdout), "synthetic": len(trio.synthetic)},
        "columns": {name: column.kind for name, column in trio.columns.items()},
        **{name: layer.figures for name, layer in layers.items()},
        "notes": trio.notes,
    }
    plain: Figures = _plain(result)
    return plain


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.6g}") if np.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value
