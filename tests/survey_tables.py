"""Invented surveys and households."""

import numpy as np
import polars as pl

DESIGN = {"weight": "weight", "strata": "stratum", "cluster": "psu"}
DEAD, AWAY = 98, 99


def fixed_survey():
    """By arithmetic alone, so that it never changes. Stratum 3 has one cluster, and clusters count from 0 in each."""
    row = np.arange(390)
    group = row // 30
    x = (row * 37 % 101) / 10 + group % 5
    y = x / 2 + (row * 53 % 89) / 10 + group * 7 % 4
    return pl.DataFrame(
        {
            "stratum": group // 4,
            "psu": group % 4,
            "weight": 1.0 + row * 11 % 17 + 3 * (group // 4),
            "x": x,
            "y": y,
            "arm": np.where(row * 7 % 5 < 2, "a", "b"),
            "event": (y + row * 13 % 11 > 13).astype(int),
            "count": np.floor(y / 3).astype(int),
            "days": 1 + (row * 29 % 61) + np.floor(x).astype(int),
        }
    )


def roster(households=500, seed=0, *, women_from=51):
    """Couples, their children, a married son's family, and a widowed mother. Men stand first."""
    rng = np.random.default_rng(seed)
    rows = []
    for household in range(households):
        members = _family(rng)
        lines = {}
        for sex, start in (("M", 1), ("F", women_from)):
            own = [place for place, one in enumerate(members) if one["sex"] == sex or not women_from]
            lines |= {place: (start or 1) + rank for rank, place in enumerate(own)}
        for place in sorted(lines, key=lines.get):
            one = members[place]
            pointers = {name: lines.get(one[name], one[name]) for name in ("spouse", "father", "mother")}
            rows.append({"hhid": 700_100 + 7 * household, "size": len(members), "line": lines[place]} | one | pointers)
    return pl.DataFrame(rows, infer_schema_length=None)


def _family(rng):
    members = []

    def add(relation, sex, age, spouse=None, father=None, mother=None):
        absent = [int(rng.choice([DEAD, AWAY])) if parent is None else parent for parent in (father, mother)]
        members.append(
            {
                "relation": relation,
                "sex": sex,
                "age": int(age),
                "spouse": spouse,
                "father": absent[0],
                "mother": absent[1],
            }
        )
        return len(members) - 1

    age = rng.integers(28, 66)
    add("head", "M", age, spouse=1)
    add("wife", "F", age - rng.integers(0, 7), spouse=0)
    if age > 52 and rng.random() < 0.6:
        own = age - rng.integers(24, 29)
        son = add("child", "M", own, spouse=3, father=0, mother=1)
        wife = add("child-in-law", "F", own - rng.integers(0, 4), spouse=son)
        for _ in range(rng.integers(3)):
            add("grandchild", rng.choice(["F", "M"]).item(), rng.integers(0, own - 20), father=son, mother=wife)
    for _ in range(rng.poisson(1.5)):
        add("child", rng.choice(["F", "M"]).item(), max(age - rng.integers(25, 42), 0), father=0, mother=1)
    if age < 50 and rng.random() < 0.25:
        members[0]["mother"] = add("parent", "F", age + rng.integers(18, 35))
    return members
