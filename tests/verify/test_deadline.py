"""The time limit stops any loop, and leaves nothing behind."""

import importlib
import time

from bayes_sym.algebra.deadline import Deadline


def spin():
    while True:
        try:
            sum(range(100))
        except Exception:  # as libraries do
            continue


def test_an_endless_loop_is_stopped_and_later_work_is_not():
    deadline = Deadline(1000)
    assert deadline.attempt(spin, 1e-5) is None
    assert deadline.attempt(lambda: time.sleep(0.1) or "done", 1) == "done"


def test_an_import_is_not_cut_short(tmp_path, monkeypatch):
    (tmp_path / "slow_module.py").write_text("import time\ntime.sleep(0.5)\nWHOLE = True\n")
    monkeypatch.syspath_prepend(tmp_path)
    found = []
    Deadline(0.2).attempt(lambda: (found.append(importlib.import_module("slow_module")), spin()), 1)
    assert found[0].WHOLE
