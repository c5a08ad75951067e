"""The columns that spell out a tree are valid for the twin's own tree."""

import itertools
import random
import sqlite3

import numpy as np
import pytest
from forum import insert, rows
from hypothesis import given
from hypothesis import strategies as st

import tabtwin
from tabtwin.applications.trees import Forest, Number, Steps

pytestmark = pytest.mark.filterwarnings("ignore::tabtwin.TabtwinWarning")
FORESTS = st.lists(st.integers(0, 99), min_size=1, max_size=30).map(
    lambda picks: [pick % (row + 1) - 1 for row, pick in enumerate(picks)]
)


def walked(parents):
    """Each row's depth, count of children, left, right and steps."""
    counter = itertools.count(1)
    found = {}

    def visit(row, depth, steps):
        children = [child for child, parent in enumerate(parents) if parent == row]
        left = next(counter) if row >= 0 else 0
        for place, child in enumerate(children, 1):
            visit(child, depth + 1, steps + np.base_repr(place, 36).zfill(4))
        found[row] = (depth, len(children), left, next(counter), steps)

    visit(-1, 0, "")
    return [found[row] for row in range(len(parents))]


@given(FORESTS)
def test_a_forest_is_spelled_as_a_walk_spells_it(parents):
    parts = [
        Number(column="", part="depth", first=1),
        Number(column="", part="children"),
        Number(column="", part="left", first=1),
        Number(column="", part="right", first=1),
        Steps(column="", width=4, base=36),
    ]
    forest = Forest(np.array(parents))
    assert list(zip(*map(forest.spelled, parts), strict=True)) == walked(parents)


def twin_of_comments(columns):
    chance = random.Random(0)
    parents = [-1 if row < 5 or chance.random() < 0.3 else chance.randrange(row) for row in range(400)]
    ancestries = []
    for parent in parents:
        ancestries.append(None if parent < 0 else "/".join(filter(None, [ancestries[parent], str(parent + 1)])))
    with sqlite3.connect("real.sqlite") as connection:
        connection.executescript(
            """CREATE TABLE users (id integer PRIMARY KEY, email text);
            CREATE TABLE comments (id integer PRIMARY KEY, user_id integer NOT NULL REFERENCES users,
              parent_id integer REFERENCES comments, ancestry text,
              depth integer, numchild integer, lft integer, rgt integer, path text)"""
        )
        insert(connection, "users", [(number, f"member{number}@corp.test") for number in range(100)])
        comments = [
            (row + 1, chance.randrange(100), parents[row] + 1 or None, ancestries[row], *spelled)
            for row, spelled in enumerate(walked(parents))
        ]
        insert(connection, "comments", comments)
        kept = ", ".join(f"{one} integer REFERENCES comments" if one == "parent_id" else one for one in columns)
        connection.executescript(
            f"""CREATE TEMP TABLE whole AS SELECT * FROM comments; DROP TABLE comments;
            CREATE TABLE comments (id integer PRIMARY KEY, user_id integer NOT NULL REFERENCES users, {kept});
            INSERT INTO comments SELECT id, user_id, {", ".join(one.split()[0] for one in columns)} FROM whole"""
        )
    connection.close()
    tabtwin.fit("real.sqlite", effort="fast", seed=0).write("twin.sqlite", seed=0)
    return rows("twin.sqlite", f"SELECT id, {', '.join(one.split()[0] for one in columns)} FROM comments")


def test_a_nested_set_follows_the_foreign_key():
    twin = twin_of_comments(["parent_id", "depth integer", "lft integer", "rgt integer"])
    assert sorted(end for row in twin for end in row[3:]) == list(range(1, 2 * len(twin) + 1))
    for _, parent, depth, left, right in twin:
        above = sorted((row for row in twin if row[3] < left and right < row[4]), key=lambda row: row[3])
        assert (len(above) + 1, above[-1][0] if above else None) == (depth, parent)
    assert max(row[2] for row in twin) > 2


def test_a_nested_set_alone_is_a_tree():
    twin = twin_of_comments(["depth integer", "lft integer", "rgt integer"])
    assert sorted(end for row in twin for end in row[2:]) == list(range(1, 2 * len(twin) + 1))
    assert all(depth == sum(row[2] <= left and right <= row[3] for row in twin) for _, depth, left, right in twin)
    assert max(row[1] for row in twin) > 2


def test_a_path_of_steps_has_its_parent_its_depth_and_its_children():
    twin = twin_of_comments(["path text UNIQUE", "depth integer", "numchild integer"])
    paths = [row[1] for row in twin]
    for _, path, depth, children in twin:
        assert path[:-4] in ["", *paths]
        assert (len(path), children) == (4 * depth, sum(other[:-4] == path for other in paths))
    assert max(map(len, paths)) > 8


def test_a_path_of_keys_leads_through_the_twins_rows():
    paths = dict(twin_of_comments(["ancestry text"]))
    below = [path.rpartition("/") for path in paths.values() if path]
    assert len(below) > len(paths) / 2
    assert all(paths[int(parent)] == (above or None) for above, _, parent in below)
