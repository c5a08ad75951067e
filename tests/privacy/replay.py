"""Replaying a private job on a neighbouring table, with the first run's noisy answers.

Every statistic reaches the noise divided by its scale. So the job is private as stated if the second run asks
the same questions, no statistic has moved by more than its entry in the ledger allows, and the results are equal.
"""

import math

import numpy as np
import pytest

import tabtwin
from tabtwin.dp import ledger
from tabtwin.dp.budget import pure_epsilon


class Tape:
    private = True

    def __init__(self, entries, answers=None):
        self.entries, self.answers, self.calls, self.seeded = entries, answers, [], tabtwin.SeededNoise(0)

    def _ask(self, kind, values):
        entry = self.entries[-1]
        if self.answers is None:
            answer = getattr(self.seeded, kind)(values)
        else:
            assert len(self.calls) < len(self.answers), "the neighbour asked more questions"
            first_entry, first_values, answer = self.answers[len(self.calls)]
            if entry == first_entry and entry.delta and len(values) == len(first_values) + 1:
                return self._with_lone_label(entry, values, first_values, answer)
            assert (entry, len(values)) == (first_entry, len(first_values)), "the neighbour asked another question"
        self.calls.append((entry, values.copy(), answer))
        return np.copy(answer) if kind != "argmax" else answer

    def _with_lone_label(self, entry, values, first_values, answer):
        """A label that only the added row has stays under the threshold, but for the chance that the ledger charges."""
        places = [at for at in range(len(values)) if np.array_equal(np.delete(values, at), first_values)]
        assert places, "a new label moved the counts of others"
        assert values[places[0]] <= entry.mu, "one row gave a new label a count of more than 1"
        self.calls.append((entry, first_values, answer))
        return np.insert(answer, places[0], 0.0)

    def gaussian(self, values):
        return self._ask("gaussian", values)

    def laplace(self, values):
        return self._ask("laplace", values)

    def argmax(self, values):
        return self._ask("argmax", values)


def check_replay(job, table, neighbour):
    """`job(table, noise)` gives everything that would leave. Returns the largest move, as a share of the allowed."""
    entries, spend = [], ledger.Ledger._spend

    def recorded(self, *arguments):
        mu = spend(self, *arguments)
        entries.append(self.entries[-1])
        return mu

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ledger.Ledger, "_spend", recorded)
        # Neighbours are one file with other rows, though a job may make that file anew.
        patch.setattr("tabtwin.fingerprints._identity", lambda path, status: ("file", path.resolve()))
        first = Tape(entries)
        result = job(table, first)
        second = Tape(entries, first.calls)
        replayed = job(neighbour, second)
    assert len(second.calls) == len(first.calls) > 0, "the neighbour asked fewer questions"
    largest = 0
    for (entry, before, _), (_, after, _) in zip(first.calls, second.calls, strict=True):
        moved = np.abs(after - before)
        if entry.mechanism == "Gaussian":
            used = np.linalg.norm(moved) / entry.mu
        elif entry.mechanism == "noisy maximum":
            used = moved.max() / (pure_epsilon(entry.mu) / 2)
        else:  # one box of each level moves, by at most 1, under Laplace noise of scale 3 / epsilon
            used = moved.sum() / (pure_epsilon(entry.mu) / 3)
        assert used <= 1, f"{entry.step} moved {used:.2f} times as far as the ledger allows"
        largest = max(largest, used)
    assert replayed == result, "the result depends on the rows beyond the noisy answers"
    return largest


def total_mu(privacy):
    return math.hypot(*(entry["mu"] for entry in privacy["ledger"]))
