"""Small tables for the tests of writing."""

import functools
from pathlib import Path

import numpy as np
import polars as pl
from support import fit


def people(seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame({"age": rng.integers(18, 90, 120), "sex": rng.choice(["F", "M"], 120)})


def shop():
    rng = np.random.default_rng(0)
    orders = {"order_id": range(1, 201), "customer_id": rng.integers(1, 121, 200), "items": rng.integers(1, 5, 200)}
    return {"customers": people().with_row_index("customer_id", 1), "orders": pl.DataFrame(orders)}


def saved_shop(folder):
    """As another program exports it."""
    Path(folder).mkdir()
    for name, frame in shop().items():
        frame.write_csv(f"{folder}/{name}.csv")


@functools.cache
def shop_model():
    return fit(shop(), None, effort="fast")


def everything():
    """All that is on the disk, hidden files and empty folders included."""
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}
