"""A result's standard errors, clustered by person, since a person's rows are no independent evidence."""

from typing import Any

import numpy as np

from tabtwin.analysis.estimates import Coefficient, Estimates, estimates_of
from tabtwin.arrays import Ints
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.io.formats import as_table
from tabtwin.public_types import PersonArgument
from tabtwin.schema.people import has_histories, people_of, person_in, with_person
from tabtwin.schema.person_search import find_person
from tabtwin.schema.spec import Schema


def by_person(result: Any, person: PersonArgument | None) -> Estimates:
    estimates = estimates_of(result)
    model = getattr(result, "model", None)
    has_groups = getattr(model, "groups", None) is not None or getattr(result, "cov_type", "") == "cluster"
    people = None if has_groups or person is False else _people(getattr(model, "data", None), person)
    if people is None:
        return estimates
    if type(model).__name__ == "PHReg":
        errors = result.model.fit(groups=people).bse
        result.model.groups = None
    else:
        from statsmodels.stats.sandwich_covariance import cov_cluster

        errors = np.sqrt(np.diag(cov_cluster(result, people)))
    return {
        name: Coefficient(one.value, float(error)) for (name, one), error in zip(estimates.items(), errors, strict=True)
    }


def _people(data: Any, declared: PersonArgument | None) -> Ints | None:
    """Of the rows that the model used."""
    if getattr(data, "frame", None) is None:
        if declared is not None:
            raise TabtwinError("`person` needs results that were fitted by a formula on a frame.")
        return None
    table = as_table(data.frame)
    named = with_person(Schema(), declared).person
    schema = Schema(person=person_in(table.layout, named) if named else find_person(table.frame, Schema()).person)
    people = people_of(table.frame, schema) if has_histories(schema) else None
    if people is None or schema.person is None:
        return None
    if named is None:
        warn(f"The errors are clustered by {listing(schema.person.columns)}. If that is wrong, give `person`.")
    return np.delete(people, getattr(data, "missing_row_idx", []))
