"""People with visits, their public schemas, and neighbours of them."""

import numpy as np
import polars as pl

VISITS = {"day": {"kind": "integer", "bounds": [0, 400]}, "cost": {"kind": "number", "bounds": [0, 100]}}
PEOPLE = {"id": {"kind": "identifier"}, "town": {"values": ["Aue", "Bex"]}}
HISTORY = {"person": "id", "order": "day", "max_rows": 5, "columns": {"id": {"kind": "identifier"}, **VISITS}}
RELATED = {
    "person": "people",
    "tables": {
        "people": {"key": ["id"], "columns": PEOPLE},
        "visits": {"links": [{"columns": ["id"], "to": "people"}], "order": "day", "max_rows": 5, "columns": VISITS},
    },
}


def clinic(people=400):
    """Those of Bex come more often and cost more, and everyone has a level of their own."""
    rng = np.random.default_rng(0)
    is_bex = rng.random(people) < 0.5
    owners = np.repeat(np.arange(people), 1 + rng.binomial(6, np.where(is_bex, 0.6, 0.2)))
    cost = (rng.normal(35, 10, people) + 15 * is_bex)[owners] + rng.normal(0, 6, len(owners))
    return {
        "people": pl.DataFrame({"id": np.arange(people), "town": np.where(is_bex, "Bex", "Aue")}),
        "visits": pl.DataFrame({"id": owners, "day": rng.integers(400, size=len(owners)), "cost": cost.round(2)}),
    }


def with_one_more(tables, rows, *, times=1):
    """The person is in the people's table so many `times`: none is a broken link, and more a repeated key."""
    rng = np.random.default_rng(rows)
    visits = {"id": np.full(rows, 9_999), "day": rng.integers(400, size=rows), "cost": rng.choice([0, 1e9], rows)}
    person = pl.DataFrame({"id": [9_999] * times, "town": ["Bex"] * times}, schema=tables["people"].schema)
    return {
        "people": pl.concat([person, tables["people"]]),
        "visits": pl.concat([pl.DataFrame(visits), tables["visits"]]),
    }
