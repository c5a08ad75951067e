"""What even a small twin of a database must show: each role, status and lookup in use, and a row in every table."""

import numpy as np

from tabtwin.applications.roles import is_role
from tabtwin.arrays import Floats
from tabtwin.columns.tally import Tally
from tabtwin.dataset.resolving import Dataset
from tabtwin.linked.related.own_rows import OwnRows
from tabtwin.linked.related.sources import count_name, parent_name
from tabtwin.schema.spec import LABELS

MOST_CODES = 30  # more are no statuses
ANY = np.zeros(0)  # of a number of children, any but 0


def in_use(real: Dataset, name: str, own: OwnRows, least: int) -> dict[str, Floats]:
    """Only what `least` people have, since one row of a twin would else stand for one real person."""
    structure = real.structure
    node = structure.nodes[name]
    if real.tables[name].layout.definition is None or node.lookup or not real.size(name):
        return {}

    def common(codes: Floats, fewest: int = least) -> Floats:
        tally = Tally.of(own.observed.with_values(codes).take(codes >= 0))
        return tally.values[tally.people >= fewest]

    labels = [column for column, one in own.columns.items() if one.kind in LABELS and column in own.schema.columns]
    codes = {column: common(own.observed.values[column]) for column in labels}
    for edge in node.edges:
        if edge.role == "choice" and structure.nodes[edge.link.to].has_fixed_rows and not edge.agreement:
            codes[parent_name(edge.name)] = common(real.parents[edge.name] + 0.0, 1 if is_role(edge.link.to) else least)
    wanted = {column: one for column, one in codes.items() if 1 < len(one) <= MOST_CODES}
    counts = [count_name(edge.name) for edge in structure.into(name) if edge.role == "owner" and real.size(edge.table)]
    return wanted | {column: ANY for column in counts if column in own.columns}
