"""The CPU time of `synth`'s audit, over that of its fit, on the same split and in one process."""

import argparse
import os
import statistics
import warnings

from tabtwin import ReadOptions
from tabtwin.dataset.source import Source
from tabtwin.jobs.fit import opened
from tabtwin.jobs.judging import Question
from tabtwin.jobs.samples import SampleOptions
from tabtwin.jobs.trials import Trial
from tabtwin.model.plan import FitPlan
from tabtwin.schema.spec import Schema

RUNS = 3  # after one that pays for the imports


def timed(work):
    start = sum(os.times()[:4])
    return work(), sum(os.times()[:4]) - start


def seconds(data, target, seed):
    source = Source.of(data, Schema(), ReadOptions())
    plan = FitPlan(only_histories=True, target=target, seed=seed).for_source(source)
    trial = Trial.split(source, opened(source, plan), 0.2, seed, Question(target=plan.target))
    model, fitting = timed(lambda: trial.fit(plan))
    sample = SampleOptions().sample(model, seed)
    frames = sample.whole()
    return fitting, timed(lambda: trial.audit(sample, frames, plan, SampleOptions()))[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a file, a folder or a database")
    parser.add_argument("--target")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    runs = [seconds(options.data, options.target, seed) for seed in range(RUNS + 1)][1:]
    ratios = [audit / fit for fit, audit in runs]
    fit, audit = map(statistics.median, zip(*runs, strict=True))
    print(f"fit {fit:.1f} s, audit {audit:.1f} s; ratios {', '.join(f'{ratio:.2f}' for ratio in sorted(ratios))}")
