"""Long work shows a bar and stops on Ctrl-C, also inside compiled code."""

import signal
import threading
import time

import numpy as np
import pytest
from brute_force import linear_data
from numpy.testing import assert_array_equal

import ficpy
from ficpy import _progress
from ficpy._progress import DONE, STOP

TALL, WIDE = linear_data(1, n=200, q=12), linear_data(1, n=30, q=40)
CALLS = {
    "Ensemble": lambda: ficpy.fic("y ~ (.)", WIDE, "Intercept").average().params,
    "Penalised path": lambda: ficpy.penalized("y ~ (.)", WIDE).params,
    "Penalised path, tall": lambda: ficpy.penalized("y ~ (.)", TALL).params,
    "Lasso path": lambda: ficpy.risk_path("y ~ (.)", TALL, method="lasso_ols").tidy(),
    "Forward selection": lambda: ficpy.risk_path("y ~ (.)", TALL, method="stepwise").tidy(),
    "Best subset": lambda: ficpy.risk_path("y ~ (.)", TALL, method="best_subset").tidy(),
}


def test_slow_work_shows_progress_and_loses_no_item(monkeypatch, capsys):
    assert list(_progress.with_progress(range(5), "Quick")) == list(range(5))
    assert not capsys.readouterr().err
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", -1)
    assert list(_progress.with_progress(range(5), "Slow", 5)) == list(range(5))
    assert "Slow" in capsys.readouterr().err


def test_slow_compiled_work_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    shown = []

    def until_shown(pulse):
        pulse[DONE] = 0.5
        while "50%" not in "".join(shown):
            shown.append(capsys.readouterr().err)
            time.sleep(0.01)
        return "result"

    assert _progress.watched(until_shown, "Slow", 2**30) == "result"
    assert "Slow" in "".join(shown)


def test_ctrl_c_reaches_the_caller_and_tells_the_work_to_stop():
    stopped = threading.Event()

    def endless(pulse):
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        while not pulse[STOP]:
            time.sleep(0.01)
        stopped.set()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job has none.
    with pytest.raises(KeyboardInterrupt):
        _progress.watched(endless, "Endless", 2**30)
    signal.signal(signal.SIGINT, before)
    assert stopped.wait(60)


@pytest.mark.parametrize("name", CALLS)
def test_each_long_kernel_reports_its_progress_and_heeds_a_stop(name, monkeypatch):
    inline, submitted = CALLS[name](), []

    class Recording(_progress.ThreadPoolExecutor):
        def submit(self, work, pulse):
            submitted.append((work, pulse))
            return super().submit(work, pulse)

    monkeypatch.setattr(_progress, "ThreadPoolExecutor", Recording)
    monkeypatch.setattr(_progress, "_BRIEF_SIZE", 0)
    assert_array_equal(CALLS[name](), inline)

    work, pulse = submitted[-1]
    assert 0 < pulse[DONE] <= 1
    halted = np.zeros(2)
    halted[STOP] = True
    work(halted)
    assert halted[DONE] == 0
