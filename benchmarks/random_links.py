"""The baseline for private histories and related tables: a private twin of each table, linked at random.

It has the same budget for each person. A child table's twin is fitted on one random row of each person, which keeps the
sensitivity at 1 and so is kinder to it than dividing the budget by the cap. The numbers of children are a table too.
"""

import math

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import norm
from worker import DELTA

import tabtwin

COUNTS_SHARE = 0.1  # of mu squared


def gaussian_mu(epsilon):
    """The same budget in Gaussian DP, where the squares of the tables' shares add up."""

    def delta(mu):
        return norm.cdf(mu / 2 - epsilon / mu) - math.exp(epsilon + norm.logcdf(-mu / 2 - epsilon / mu))

    return brentq(lambda mu: delta(mu) - DELTA, 1e-6, 1e3)


def private_twin(rows, columns, *, mu, target, seed):
    given = {name: own for name, own in columns.items() if own.get("kind") != "identifier"}
    target = target if target in given else None
    return tabtwin.fit(rows[list(given)], schema={"columns": given}, mu=mu, target=target, seed=seed)


def with_links_as_labels(rows, own, real, schema):
    """A link to a public table becomes the number of the row that it points at."""
    columns = dict(own["columns"])
    lookups = [link for link in own.get("links", []) if schema["tables"][link["to"]].get("public")]
    for link in lookups:
        keys = real[link["to"]][link["columns"]]
        rows = rows.merge(keys.rename_axis(link["to"]).reset_index(), on=link["columns"])
        columns[link["to"]] = {"values": list(range(len(keys))), "nullable": False}
    return rows, columns, lookups


def linked_at_random(real, schema, *, epsilon, target, seed):
    """`real` has a frame for each table. Every private table but the people's points at the people."""
    person = schema["person"]
    (key,) = schema["tables"][person]["key"]
    private = {name: own for name, own in schema["tables"].items() if not own.get("public")}
    children = [name for name in private if name != person]
    modelled = [name for name, own in private.items() if set(own["columns"]) - {key}]
    mu = gaussian_mu(epsilon)

    caps = {name: private[name].get("max_rows", 1) for name in children}
    counts = {name: real[person][key].map(real[name][key].value_counts()).fillna(0) for name in children}
    domains = {name: {"kind": "integer", "bounds": [0, caps[name]], "nullable": False} for name in children}
    model = private_twin(pd.DataFrame(counts), domains, mu=mu * math.sqrt(COUNTS_SHARE), target=None, seed=seed)
    drawn = model.sample(seed=seed).assign(**{person: 1})

    twin = dict(real)
    for name, own in private.items():
        keys = np.repeat(np.arange(len(drawn)), drawn[name].astype(int))
        twin[name] = pd.DataFrame({key: keys})
        if name not in modelled:
            continue
        one_each = real[name].sample(frac=1, random_state=seed).drop_duplicates(key)
        rows, columns, lookups = with_links_as_labels(one_each, own, real, schema)
        share = (1 - COUNTS_SHARE) / len(modelled)
        model = private_twin(rows, columns, mu=mu * math.sqrt(share), target=target, seed=seed)
        rows = model.sample(len(keys), seed=seed + 1).assign(**{key: keys})
        for link in lookups:
            rows[link["columns"]] = real[link["to"]][link["columns"]].to_numpy()[rows[link["to"]].astype(int)]
        twin[name] = rows[real[name].columns]
    return twin


def histories_at_random(rows, schema, **terms):
    key = schema["person"]
    tables = {"people": {"key": [key], "columns": {}}, "rows": schema}
    real = {"people": rows[[key]].drop_duplicates().reset_index(drop=True), "rows": rows}
    twin = linked_at_random(real, {"person": "people", "tables": tables}, **terms)
    return twin["rows"].sort_values([key, schema["order"]])
