"""Finding the columns that spell out a table's tree, and the tree itself where no foreign key states it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.applications.trees import PIECE, Forest, Number, Shape, Steps, Trail, Tree, TreeColumn, without_loops
from tabtwin.arrays import Ints
from tabtwin.dataset.along_links import owner_numbers
from tabtwin.dataset.forests import depths_of, roots_of
from tabtwin.dataset.matching import NONE
from tabtwin.dataset.planning import is_evident
from tabtwin.dataset.resolving import Dataset

LEAST_RIGHT = 0.95  # of the rows; real trees have a few stale ones
FEWEST_CHILDREN = 2
MOST_NUMBERS = 30  # columns
PROBED_ROWS = 200
KEY_PATH = r"^\W?([\w-]+([/.,|>:][\w-]+)*\W?)?$"
MARKS = r"[\W_]*(\{\}[\W_]*)?"  # all that a template may hold, since a word would be a real one


def find_tree(real: Dataset, name: str) -> Tree | None:
    node = real.structure.nodes[name]
    declared = real.schemas[name].own
    frame = real.tables[name].frame
    taken = {*node.linked, *node.primary_key, *declared.named("drop"), *declared.rules.off}
    free = frame.select(pl.selectors.by_name([column for column in frame.columns if column not in taken]))
    if not (declared.rules.discover and free.width):
        return None
    key = frame[node.primary_key[0]] if len(node.primary_key) == 1 else None
    sources = [*([] if key is None else [key]), *free.select(pl.col(pl.String))]
    for edge in (edge for edge in node.edges if edge.role == "forest"):
        if parts := _parts(without_loops(real.parents[edge.name]), free, sources):
            return Tree(parts=parts, edge=edge.name)
    for parents in _implied_forests(free, key):
        parts = _parts(parents, free, sources)
        if any(not isinstance(part, Number) or part.part == "left" for part in parts):
            return Tree(parts=parts, shape=_shape(real, name, parents))
    return None


def _shape(real: Dataset, name: str, parents: Ints) -> Shape:
    node = real.structure.nodes[name]
    children = np.flatnonzero(parents >= 0)
    groups: Ints = np.zeros(len(parents), np.int64)
    within = []
    for edge in (edge for edge in node.edges if edge.role in ("owner", "choice")):
        own = real.parents[edge.name]
        is_shared = np.mean(own[children] == own[parents[children]]) >= LEAST_RIGHT and is_evident(own[children])
        if is_shared and len(np.unique(own)) > len(np.unique(groups)):
            groups, within = owner_numbers(own), [edge.name]
    count = len(np.unique(groups))
    shape = Shape(
        roots=round(max(len(parents) - len(children) - count, 0) / max(len(parents) - count, 1), 2),
        deepest=int(depths_of(parents).max()),
        within=within,
    )
    return replace(shape, parents=parents) if node.lookup else shape


def _implied_forests(free: pl.DataFrame, key: pl.Series | None) -> Iterator[Ints]:
    """What each path and each nested set would mean, if it were one."""
    for cells in free.select(pl.col(pl.String)):
        probe = cells.drop_nulls().head(PROBED_ROWS)
        if len(probe) and probe.str.contains(KEY_PATH).all():
            texts = cells.fill_null("")
            width = int(texts.str.len_chars().to_numpy().min())
            if width and texts.is_unique().all():
                yield _rows_of(texts.str.head(-width), texts)
            if key is not None:
                steps = texts.str.extract_all(r"[\w-]+").list
                yield from (_rows_of(steps.get(back, null_on_oob=True), key.cast(pl.String)) for back in (-1, -2))
    numbers = _whole_numbers(free)
    for left, right in itertools.permutations(numbers.values(), 2):
        if (right > left).all() and ((right - left) % 2).all() and (right - left > 1).any():
            yield from (_enclosing(left, right, trees) for trees in [0 * left, *numbers.values()])


def _rows_of(wanted: pl.Series, keys: pl.Series) -> Ints:
    rows = wanted.replace_strict(keys, range(len(keys)), default=NONE, return_dtype=pl.Int64)
    return without_loops(rows.to_numpy())


def _whole_numbers(free: pl.DataFrame) -> dict[str, Ints]:
    whole = [cells for cells in free if cells.dtype.is_integer() and not cells.has_nulls()]
    return {cells.name: cells.to_numpy() for cells in whole[:MOST_NUMBERS]}


def _enclosing(left: Ints, right: Ints, trees: Ints) -> Ints:
    parents = np.full(len(left), NONE)
    above: list[int] = []
    for row in np.lexsort((left, trees)):
        while above and (trees[above[-1]] != trees[row] or right[above[-1]] <= right[row]):
            above.pop()
        parents[row] = above[-1] if above else NONE
        above.append(row)
    return parents


def _parts(parents: Ints, free: pl.DataFrame, sources: list[pl.Series]) -> list[TreeColumn]:
    if np.count_nonzero(parents >= 0) < FEWEST_CHILDREN:
        return []
    paths = (_path(parents, cells, sources) for cells in free.select(pl.col(pl.String)))
    return [*_numbers(parents, _whole_numbers(free)), *filter(None, paths)]


def _is_right(is_equal: np.ndarray | pl.Series, parents: Ints) -> bool:
    """Most rows may be roots, which tell little."""
    is_equal = np.asarray(is_equal)
    return bool(min(is_equal.mean(), is_equal[parents >= 0].mean()) >= LEAST_RIGHT)


def _numbers(parents: Ints, numbers: dict[str, Ints]) -> list[Number]:
    found: dict[str, Number] = {}
    for name, own in numbers.items():
        for part in (Number(column=name, part="depth", first=int(own.min())), Number(column=name, part="children")):
            if part.first in (0, 1) and _is_right(Forest(parents).spelled(part).to_numpy() == own, parents):
                found[name] = part
    widths = 2 * Forest(parents).sizes
    roots = np.flatnonzero(parents < 0)
    for (left, lefts), (right, rights) in itertools.permutations(numbers.items(), 2):
        if not _is_right(rights - lefts + 1 == widths, parents):
            continue
        in_each_tree = len(roots) > 1 and len(np.unique(lefts[roots])) == 1
        found[left] = Number(column=left, part="left", first=min(int(lefts.min()), 1), in_each_tree=in_each_tree)
        found[right] = replace(found[left], column=right, part="right")
        for name in numbers.keys() - found.keys() if in_each_tree else ():
            own = numbers[name]
            if (own == own[roots_of(parents)]).all() and len(np.unique(own)) == len(roots):
                found[name] = Number(column=name, part="tree", first=1)
    return list(found.values())


def _path(parents: Ints, cells: pl.Series, sources: list[pl.Series]) -> Steps | Trail | None:
    texts = cells.fill_null("")
    above = texts.gather(parents.clip(0)).set(pl.Series(parents < 0), "")
    if not _is_right(pl.select(pl.lit(texts).str.starts_with(pl.lit(above))).to_series(), parents):
        return None
    added = texts.str.strip_prefix(above)
    depths = depths_of(parents).clip(max=2)
    for source, is_parents in itertools.product([one for one in sources if one.name != cells.name], (False, True)):
        pieces = source.cast(pl.String).gather(parents.clip(0) if is_parents else np.arange(len(parents)))
        forms = [text.replace(piece, PIECE) if piece else text for text, piece in zip(added, pieces, strict=True)]
        templates = [
            Counter(itertools.compress(forms, depths == depth)).most_common(1)[0][0] for depth in np.unique(depths)
        ]
        if PIECE in templates[-1] and all(re.fullmatch(MARKS, one) for one in templates):
            root = templates[0] or (None if cells.has_nulls() else "")
            trail = Trail(
                column=cells.name, source=source.name, is_parents=is_parents, templates=[root, *templates[1:]]
            )
            if _is_right(Forest(parents).spelled(trail, source).eq_missing(cells), parents):
                return trail
    if added.str.len_chars().n_unique() == 1 and added.str.contains("^[0-9A-Z]{2,}$").all() and texts.is_unique().all():
        return Steps(column=cells.name, width=len(added[0]), base=36 if added.str.contains("[A-Z]").any() else 10)
    return None
