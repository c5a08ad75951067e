"""Made-up related tables, each set with one known structure, and checks of a twin that use none of tabtwin's code."""

import numpy as np
import polars as pl

import tabtwin

START = np.datetime64("2022-01-03")


def frames(**tables):
    return {name: pl.DataFrame(columns) for name, columns in tables.items()}


def keys(count, rng):
    return 100_000 + rng.choice(900_000, count, replace=False)


def link(columns, to, **more):
    return {"columns": columns.split(), "to": to, **more}


def fitted(tables, **options):
    return tabtwin.fit(tables, **{"seed": 0, "effort": "fast", **options})


def twin_of(tables, people=None, **options):
    return fitted(tables, **options).sample(people=people, seed=1)


def orphans(tables, name, columns, to, at=None):
    columns = columns.split()
    parents = tables[to].select(at.split() if at else columns).unique().rows()
    return len(set(tables[name].select(columns).drop_nulls().rows()) - set(parents))


def counts(tables, name, column, to, at=None):
    """How many rows each parent has."""
    sizes = dict(tables[name][column].value_counts().rows())
    return np.array([sizes.get(key, 0) for key in tables[to][at or column]])


def clinic(count=600, seed=0):
    """Ill people have more visits, with higher readings, and their bills follow those readings."""
    rng = np.random.default_rng(seed)
    ids = 1_000_000 * (seed + 1) + keys(count, rng)
    illness = rng.normal(size=count)
    level = 0.7 * illness + 0.7 * rng.normal(size=count)
    visited = np.repeat(np.arange(count), rng.poisson(np.exp(1.1 + 0.3 * illness)))
    billed = np.repeat(np.arange(count), 1 + rng.poisson(4, count))
    return frames(
        patients={"patient_id": ids, "illness": illness.round(2), "sex": rng.choice(["F", "M"], count)},
        visits={
            "patient_id": ids[visited],
            "reading": (100 + 10 * level[visited] + rng.normal(0, 4, len(visited))).round(1),
            "pulse": rng.normal(70, 10, len(visited)).round(1),
            "weight": (rng.normal(75, 12, count)[visited] + rng.normal(0, 2, len(visited))).round(1),
        },
        bills={
            "patient_id": ids[billed],
            "amount": np.exp(4 + level[billed] + rng.normal(0, 0.3, len(billed))).round(2),
        },
    )


def school(count=600, seed=0):
    """A pupil hands in the tests of one course in turn, mostly on the day that each is due."""
    rng = np.random.default_rng(seed)
    ids = keys(count, rng)
    course = rng.integers(3, size=count)
    due = np.sort(rng.choice(200, (3, 6), replace=False), axis=1).ravel() + 10
    pupil, place = np.nonzero(rng.random((count, 6)) < 0.8)
    test = 6 * course[pupil] + place
    early = rng.integers(1, 9, len(test)) * (rng.random(len(test)) < 0.4)
    return frames(
        courses={"course_id": ["art", "law", "maths"], "weeks": [30, 32, 36]},
        tests={"test_id": 501 + np.arange(18), "course_id": np.repeat(["art", "law", "maths"], 6), "due": due},
        pupils={
            "pupil_id": ids,
            "course_id": np.array(["art", "law", "maths"])[course],
            "age": rng.integers(18, 40, count),
        },
        results={
            "pupil_id": ids[pupil],
            "test_id": 501 + test,
            "day": due[test] - early,
            "score": rng.normal(60, 12, len(test)).round().astype(int),
        },
    )


def random_schema(seed, count, people=80):
    """Tables and their schema, with composite keys, optional and second links, self links and a cycle, at random."""
    rng = np.random.default_rng(seed)
    tables = {}
    declared = {}
    for number in range(count):
        name = f"t{number}"
        is_child = number > 0 and rng.random() < 0.85
        size = people if number == 0 else int(rng.choice([4, people // 2, people, 3 * people]))
        columns = {}
        links = []
        for place in range(is_child * rng.integers(1, 3)):
            to = f"t{rng.integers(max(number - 7, 0), number)}"
            own = [f"{name}_{place}_{part}" for part, _ in enumerate(declared[to]["key"])]
            rows = pl.Series(rng.integers(tables[to].height, size=size))
            rows = rows.set(pl.Series(rng.random(size) < rng.choice([0, 0, 0.3])), None)
            columns |= {one: tables[to][at].gather(rows) for one, at in zip(own, declared[to]["key"], strict=True)}
            links.append({"columns": own, "to": to})
        frame = pl.DataFrame(columns | {"value": rng.normal(size=size).round(1)})
        filled = [one["columns"] for one in links if not frame[one["columns"][0]].has_nulls()]
        form = rng.choice(["own", "text", "links", "counter"]) if filled else "own"
        key = [f"{name}_id"]
        if form == "links":
            key = [column for own in filled for column in own]
            frame = frame.unique(key, keep="first", maintain_order=True)
        elif form == "counter":
            key = [*filled[0], "n"]
            frame = frame.with_columns(n=pl.int_range(1, pl.len() + 1).over(filled[0]))
        else:
            ids = pl.Series(key[0], keys(size, rng))
            frame = frame.with_columns("K" + ids.cast(pl.String) if form == "text" else ids)
            frame = frame.rename({frame.columns[-1]: key[0]})
            if rng.random() < 0.25:
                above = pl.Series((rng.random(size) * np.arange(size)).astype(int)).scatter(0, None)
                frame = frame.with_columns(above=frame[key[0]].gather(above))
                links.append({"columns": ["above"], "to": name})
        tables[name] = frame
        declared[name] = {"key": key, "links": links}
    last = f"t{count - 1}"
    if len(declared[last]["key"]) == 1 and rng.random() < 0.5:
        tables["t0"] = tables["t0"].with_columns(
            back=rng.choice(tables[last][declared[last]["key"][0]].to_list(), people)
        )
        declared["t0"]["links"].append({"columns": ["back"], "to": last})
    return tables, {"person": "t0", "tables": declared}


def faults(tables, schema):
    """The keys that repeat or are empty, and the links that lead nowhere."""
    found = []
    for name, own in schema["tables"].items():
        key = tables[name].select(own["key"])
        if key.drop_nulls().n_unique() < key.height:
            found.append((name, own["key"]))
        for one in own["links"]:
            at = " ".join(schema["tables"][one["to"]]["key"])
            if orphans(tables, name, " ".join(one["columns"]), one["to"], at):
                found.append((name, one))
    return found
