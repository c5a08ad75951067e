import os

import hypothesis
import pytest

# Each worker has one core. On small tables, handing work to other threads also costs Polars more than the work does.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ.setdefault(variable, "1")

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    report_multiple_bugs=False,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _one_fold(monkeypatch, request):
    """Nearly every table here is small, so cross-fitting would fit each five times."""
    if "cross_fitting" not in request.fixturenames:
        monkeypatch.setattr("tabtwin.jobs.trials.MOST_FOLDS", 1)


@pytest.fixture
def cross_fitting():
    """Leaves it on."""


@pytest.fixture
def quick_chain(monkeypatch):
    """Less training, for tests of what holds however well the networks have learned."""
    monkeypatch.setattr("tabtwin.methods.chain.method.USUAL_STEPS", 60)
    monkeypatch.setattr("tabtwin.methods.chain.method.CALIBRATION_ROWS", 500)


@pytest.fixture
def quick_marginals(monkeypatch):
    """Less post-processing, for tests of what is released and not of how good it is."""
    monkeypatch.setattr("tabtwin.methods.marginals.target.SIMULATED_ROWS", 500)
    monkeypatch.setattr("tabtwin.methods.marginals.target.ITERATIONS", 3)
    monkeypatch.setattr("tabtwin.methods.marginals.method.LAST_STEPS", 5)
    monkeypatch.setattr("tabtwin.methods.marginals.method.STEPS_A_ROUND", 3)


@pytest.fixture
def quick_people(monkeypatch, quick_chain):
    """The same under a budget for each person."""
    monkeypatch.setattr("tabtwin.linked.private.simulation.SIMULATED_PEOPLE", 150)
    monkeypatch.setattr("tabtwin.linked.private.stage.FITTED_ROWS", 200)
    monkeypatch.setattr("tabtwin.linked.private.stage.MOST_ROUNDS", 1)
    monkeypatch.setattr("tabtwin.linked.private.logit.STEPS", 5)


@pytest.fixture
def quick_prose(monkeypatch):
    monkeypatch.setattr("tabtwin.prose.training.FEWEST_STEPS", 200)
    monkeypatch.setattr("tabtwin.prose.calibration.MOST_PASSES", 1)
