"""Invented tables with free text."""

import numpy as np
import polars as pl

PARTS = ["knee", "wrist", "shoulder", "ankle"]
CAUSES = {
    "knee": ["knelt on a rock", "twisted it on the stairs"],
    "wrist": ["lifted a heavy box", "fell on the open hand"],
    "shoulder": ["reached above the head", "pulled a long cable"],
    "ankle": ["stepped in a hole", "slipped on wet ice"],
}
FEELINGS = ["sore", "stiff", "swollen", "bruised", "warm", "weak"]
PLANS = ["rest and ice", "light duty for a week", "a scan", "a purple brace", "gentle stretching", "no heavy work"]


def note(rng, part):
    side, feeling, plan = (rng.choice(own) for own in (["left", "right"], FEELINGS, PLANS))
    text = f"The {side} {part} is {feeling}, since the patient {rng.choice(CAUSES[part])}."
    return text + f" We advise {plan}." * (rng.random() < 0.7) + " Better (so far)!" * (rng.random() < 0.2)


def notes(seed=0, rows=600):
    rng = np.random.default_rng(seed)
    parts = rng.choice(PARTS, rows)
    return pl.DataFrame({"part": parts, "age": rng.integers(18, 80, rows), "note": [note(rng, one) for one in parts]})
