"""Mode collapse: classes and regions that the twin lacks, and ones that it invents."""

import warnings

import numpy as np
from scipy.stats import binom

from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.auditing.closeness import Closeness
from tabtwin.auditing.estimates import LESS_NOISE, Figures, Layer, graded, not_computed, share
from tabtwin.auditing.features import Space, common_levels, is_label, nearest
from tabtwin.auditing.trio import SHOWN_FROM, Rows, Trio
from tabtwin.errors import listing

UNLIKELY = 1e-4
THIN = 0.25  # of the expected rows
MOST_ROWS = 10_000
MOST_REGIONS = 40
ADVICE = "Use the chain method; ask for more rows of a rare class with --where or --balance."
BUDGET_ADVICE = "List those classes in the schema. Noise hides a class with few rows; a higher ε shows more."


def lacking(trio: Trio, real: Floats | Ints, synthetic: Floats | Ints) -> Bools:
    """Which groups, given their counts in each table, have far fewer synthetic rows than chance explains."""
    part = len(trio.synthetic) / (len(trio.synthetic) + len(trio.train))
    weight = trio.effective(trio.train) / len(trio.train)
    chance = binom.cdf(np.floor(synthetic * weight), np.floor((real + synthetic) * weight), part)
    return np.asarray((chance < UNLIKELY) & (synthetic / len(trio.synthetic) < THIN * real / len(trio.train)))


def audit_classes(trio: Trio, layer: Layer) -> None:
    lost: list[Figures] = []
    invented: list[Figures] = []
    for name in trio.names:
        real = trio.train.values[name]
        twin = trio.synthetic.values[name]
        if not is_label(trio, name) and len(common_levels(real, 11)) > 10:
            continue
        twin = twin if (grid := trio.columns[name].grid) is None else grid.snap(twin)
        levels, codes = np.unique(np.append(real, twin), return_inverse=True)
        counts = [np.bincount(part, minlength=len(levels)) for part in np.split(codes, [len(real)])]
        for at in np.flatnonzero(lacking(trio, *counts) & (counts[0] >= SHOWN_FROM))[:20]:
            shares = {"real": counts[0][at] / len(real), "synthetic": counts[1][at] / len(twin)}
            lost.append({"column": name, "value": trio.label(name, levels[at]), **shares})
        unseen = float(counts[1][counts[0] == 0].sum() / len(twin))
        usual = float((counts[0] == 1).sum() / len(real))  # Good and Turing's chance of a new label
        if unseen > 0.01 + 2 * usual + 10 / len(twin):
            invented.append({"column": name, "share": unseen})
    lost.sort(key=lambda entry: -entry["real"])
    layer.figures |= {"lacking_classes": lost, "invented_classes": invented}
    if lost:
        names = [f"{entry['column']} = {entry['value']}" for entry in lost]
        layer.report(
            graded(lost[0]["real"], 0, 0.05),
            f"Classes that the twin all but lacks: {listing(names, 4)}.",
            ADVICE,
            under_budget=BUDGET_ADVICE,
        )
    if invented:
        names = [f"{entry['column']} ({entry['share']:.0%} of rows)" for entry in invented]
        layer.report(
            "warn", f"Values that no real row has: {listing(names, 4)}.", "Check how the twin spells those columns."
        )


def audit_regions(trio: Trio, space: Space, closeness: Closeness, layer: Layer, rng: Rng) -> None:
    layer.figures["lacking_regions"] = regions = _lacking_regions(trio, space, rng)
    if regions:
        total = sum(region["real"] for region in regions)
        text = f"The twin all but lacks {total:.0%} of the real kinds of row, such as: {regions[0]['description']}."
        layer.report(graded(total, 0.03, 0.25), text, ADVICE, under_budget=LESS_NOISE)
    if len(closeness.real_distances) < 100:
        layer.figures["invented_regions"] = not_computed("it needs 100 distinct real rows")
        return
    limit = np.quantile(closeness.real_distances[:, 0], 0.99) * 1.001
    distances = closeness.synthetic_distances[:, 0]
    baseline = float((closeness.real_distances[:, 0] > limit).mean())
    layer.figures["invented_regions"] = far = share(
        (distances > limit).sum(), len(distances), baseline=baseline, better="lower"
    )
    layer.report(
        graded(far["low"], 0.1, 0.5),
        f"{far['value']:.0%} of the twin's rows lie far from every real row; of real rows, 1% do.",
        "Such rows join values that do not go together. Of the methods, chain keeps relations best.",
        under_budget=LESS_NOISE,
    )


def _lacking_regions(trio: Trio, space: Space, rng: Rng) -> list[Figures]:
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    # Regions are drawn on the holdout and counted on the training rows, so that none fits those by chance.
    drawn = space.points(trio.holdout.at_most(3_000, rng))
    count = min(MOST_REGIONS, len(drawn) // 25)
    if count < 2 or not space.width:
        return []
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):  # few distinct rows give fewer regions
        centres = KMeans(count, n_init=1, max_iter=15, random_state=0).fit(drawn).cluster_centers_
    parts = [
        trio.sampled(rows, MOST_ROWS, "The search for missing regions", rng) for rows in (trio.train, trio.synthetic)
    ]
    homes = [nearest(space.points(part), centres)[1][:, 0] for part in parts]
    real, twin = (np.bincount(home, minlength=count) / len(home) for home in homes)
    scale = min(len(parts[0]) / len(trio.train), len(parts[1]) / len(trio.synthetic))
    thin = lacking(trio, real * len(trio.train) * scale, twin * len(trio.synthetic) * scale)
    return [
        {"description": _described(trio, space, parts[0], homes[0] == at), "real": real[at], "synthetic": twin[at]}
        for at in np.argsort(-real, kind="stable")
        if thin[at]
    ]


def _described(trio: Trio, space: Space, rows: Rows, inside: Bools) -> str:
    """A region by the columns that set it apart the most."""
    points = space.points(rows)
    shift = points[inside].mean(axis=0) - points.mean(axis=0)
    telling = sorted(
        space.spans,
        key=lambda name: (
            -np.square(shift[space.spans[name]]).sum() / (points[:, space.spans[name]].var(axis=0).sum() + 0.01)
        ),
    )
    words = []
    for name in telling[:3]:
        values = rows.values[name][inside]
        if is_label(trio, name) or np.isnan(values).mean() > 0.5:
            words.append(f"{name} = {trio.label(name, common_levels(values, 1)[0])}")
        else:
            words.append(f"{'high' if shift[space.spans[name]].sum() > 0 else 'low'} {name}")
    return ", ".join(words)
