"""Learned text beside a GRU and MOSTLY AI's language model, in one run. The scores share no code with tabtwin.

    python benchmarks/prose.py FOLDER TEXT TARGET [--generators tabtwin,gru,mostly] [--growth]

FOLDER has train.csv and holdout.csv, as for run.py. tabtwin's time includes the other columns. A peer writes only the
text, for the rows of tabtwin's twin.

    injuries  MSHA's accidents, with the state, the body part (the target) and the narrative.
    reviews   Women's E-Commerce Clothing Reviews, without the item and the title. The target is the rating.

TSTR      The lift in AUC of a linear model that reads the target from the words: from the twin, over from real texts.
Detector  The AUC of one that tells the twin's texts from held-out ones, by common words and pairs of words.
Replay    The share of texts with a run of six words that one training text alone has, less that share of the holdout.
Member    The AUC of telling training texts from held-out ones, by how many of their runs of three words the twin has.
Rare      The share of the twin's words that one to four training texts have.
"""

import argparse
import json
import re
import resource
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from worker import cpu_seconds

MOSTLY_MINUTES = 5  # to train
MOSTLY_ROWS = 2_000  # that it writes; its time is scaled to all rows


def runs_of(texts, length):
    lists = [re.findall(r"[^\W\d_]+", text.lower()) for text in texts]
    return [{tuple(words[at : at + length]) for at in range(len(words) - length + 1)} for words in lists]


def scores(real, holdout, twin, text, target):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import cross_val_score

    real, holdout, twin = (one.dropna(subset=[text, target]).astype(str) for one in (real, holdout, twin))
    linear = LogisticRegression(solver="liblinear")

    def lift(source):
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(source[text])
        learned, tested = words.transform(source[text]), words.transform(holdout[text])
        labels = holdout[target].value_counts().index[:10]
        found = [linear.fit(learned, source[target] == one).decision_function(tested) for one in labels]
        return (
            np.mean([roc_auc_score(holdout[target] == one, own) for one, own in zip(labels, found, strict=True)]) - 0.5
        )

    count = min(len(holdout), len(twin))
    common = TfidfVectorizer(ngram_range=(1, 2), min_df=20, sublinear_tf=True).fit(real[text])
    both = common.transform([*holdout[text][:count], *twin[text][:count]])
    holders = {length: Counter(run for own in runs_of(real[text], length) for run in own) for length in (1, 6)}
    fresh, replayed = (
        [any(holders[6][run] == 1 for run in own) for own in runs_of(one[text], 6)] for one in (holdout, twin)
    )
    written = set().union(*runs_of(twin[text], 3))
    known = [len(own & written) / max(len(own), 1) for own in runs_of([*real[text], *holdout[text]], 3)]
    return {
        "TSTR": lift(twin) / lift(real.head(len(twin))),
        "Detector": cross_val_score(linear, both, np.arange(2 * count) >= count, cv=3, scoring="roc_auc").mean(),
        "Replay": np.mean(replayed) - np.mean(fresh),
        "Member": roc_auc_score(np.arange(len(known)) < len(real), known),
        "Rare": np.mean([0 < holders[1][word] < 5 for own in runs_of(twin[text], 1) for word in own]),
    }


def write_twin(generator, train, base, twin, text, seed):
    """In the generator's own process. `base` is a twin of the other columns."""
    if generator == "tabtwin":
        import tabtwin

        start = cpu_seconds()
        tabtwin.fit(train, text=text, person=False, seed=seed).write(twin, seed=seed)
        return cpu_seconds() - start
    real, rows = pd.read_csv(train), pd.read_csv(base)
    if generator == "gru":
        from prose_gru import with_gru_text

        start = cpu_seconds()
        with_gru_text(real, rows, text).to_csv(twin, index=False)
        return cpu_seconds() - start
    from mostlyai import engine

    real = real.dropna(subset=text).reset_index(drop=True).reset_index(names="key")
    some = rows.head(MOSTLY_ROWS).drop(columns=text).reset_index(names="key")
    start = cpu_seconds()
    with tempfile.TemporaryDirectory() as folder:
        keys = {"tgt_context_key": "key", "ctx_primary_key": "key", "tgt_encoding_types": {text: "LANGUAGE_TEXT"}}
        engine.split(real[["key", text]], ctx_data=real.drop(columns=text), workspace_dir=folder, **keys)
        engine.analyze(workspace_dir=folder)
        engine.encode(workspace_dir=folder)
        engine.train(workspace_dir=folder, max_training_time=MOSTLY_MINUTES)
        trained = cpu_seconds()
        engine.generate(ctx_data=some, workspace_dir=folder)
        some.merge(pd.read_parquet(Path(folder) / "SyntheticData"), on="key").to_csv(twin, index=False)
    return trained - start + (cpu_seconds() - trained) * len(rows) / len(some)


def main():
    from run import HERE, interpreter, last_json_line

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("text")
    parser.add_argument("target")
    parser.add_argument("--generators", default="tabtwin,gru,mostly")
    parser.add_argument("--seeds", type=int, default=3, help="for tabtwin; a peer runs once")
    parser.add_argument("--growth", action="store_true", help="time the rows once and ten times over")
    parser.add_argument("--keep", type=Path, help="a folder for the twins")
    parser.add_argument("--environments", type=Path, default=HERE / ".venv-peers")
    given = parser.parse_args()
    real, holdout = (pd.read_csv(given.folder / f"{name}.csv", dtype=str) for name in ("train", "holdout"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)

        def cost(generator, train, name, seed):
            python = interpreter("argn" if generator == "mostly" else generator, given.environments)
            words = [generator, train, folder / "tabtwin-0.csv", folder / f"{name}.csv", given.text, str(seed)]
            return last_json_line([python, __file__, "--worker", *words], OMP_NUM_THREADS="1")

        for times in (1, 10) if given.growth else ():
            pd.concat([real] * times).sample(frac=1, random_state=0).to_csv(folder / "many.csv", index=False)
            print(times * len(real), cost("tabtwin", folder / "many.csv", f"grown-{times}", 0), flush=True)
        for generator in () if given.growth else given.generators.split(","):
            results = []
            for seed in range(given.seeds if generator == "tabtwin" else 1):
                spent = cost(generator, given.folder / "train.csv", f"{generator}-{seed}", seed)
                twin = pd.read_csv(folder / f"{generator}-{seed}.csv", dtype=str)
                results.append(scores(real, holdout, twin, given.text, given.target) | spent)
            print(generator, pd.DataFrame(results).mean().round(4).to_dict(), flush=True)


if __name__ == "__main__" and sys.argv[1:2] == ["--worker"]:
    with warnings.catch_warnings(action="ignore"):
        seconds = write_twin(*sys.argv[2:7], int(sys.argv[7]))
    print(json.dumps({"CPU s": round(seconds), "MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}))
elif __name__ == "__main__":
    main()
