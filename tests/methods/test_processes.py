import functools
import os
import signal
import time
from pathlib import Path

import pytest

import tabtwin
from tabtwin.methods.chain import method
from tabtwin.processes import map_in_processes


def meet(home, fate=None):
    """The caller's jobs wait until a helper has taken one, so that both always take part."""
    if os.getpid() != home:
        Path("helper").write_text(str(os.getpid()))
        if fate == "helper dies":
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(600 * (fate == "caller is interrupted"))
    for _ in range(1_200):
        if Path("helper").exists() and Path("helper").read_text():
            break
        time.sleep(0.05)
    if fate == "caller is interrupted":
        raise KeyboardInterrupt
    return os.getpid()


def shared(fate=None):
    # A helper imports a job by its module's name.
    from test_processes import meet

    return map_in_processes(lambda _: functools.partial(meet, os.getpid(), fate), 4, workers=1, on_done=lambda _: None)


def test_a_helper_takes_part_of_the_work():
    assert set(shared()) == {os.getpid(), int(Path("helper").read_text())}


def test_the_work_of_a_helper_that_dies_is_done_anyway():
    assert shared("helper dies") == [os.getpid()] * 4
    assert Path("helper").exists()


def test_an_interrupt_leaves_no_helper_behind():
    with pytest.raises(KeyboardInterrupt):
        shared("caller is interrupted")
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("helper").read_text()), 0)


def test_a_chain_is_the_same_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr(method, "STEPS_WORTH_A_PROCESS", 0)
    for cores in (1, 2):
        monkeypatch.setattr(method, "worker_count", lambda cores=cores: cores)
        tabtwin.fit(tabtwin.example_table(3_000), seed=0).save(f"{cores}.tabtwin")
    assert Path("1.tabtwin").read_bytes() == Path("2.tabtwin").read_bytes()
