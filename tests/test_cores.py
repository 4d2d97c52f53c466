import os
import threading
from contextvars import ContextVar

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fairaudit import cores
from fairaudit.cores import in_turn, side_by_side, usable_cores
from support import measured, people


@pytest.fixture
def three_cores(monkeypatch):
    monkeypatch.setattr(cores, "usable_cores", lambda: 3)


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def threads_used():
    return set(side_by_side(lambda _: threading.get_ident(), range(4)))


@pytest.mark.parametrize(
    ("setting", "cpus", "expected"),
    [("1", 4, 1), ("2,1", 4, 2), ("16", 4, 4), ("", 4, 4), ("0", 4, 4), ("x", 3, 3), ("", 64, 8)],
)
def test_the_cores_are_the_fewer_of_the_cpus_and_the_setting(monkeypatch, setting, cpus, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cpus)), raising=False)
    assert usable_cores() == expected


def test_one_core_starts_no_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads_used() == {threading.get_ident()}


def test_calls_overlap_and_keep_their_order(three_cores):
    all_started = threading.Barrier(3, timeout=30)

    def square(number):
        all_started.wait()
        return number**2

    assert side_by_side(square, iter(range(6))) == [0, 1, 4, 9, 16, 25]
    assert side_by_side(square, []) == []


def test_threads_start_no_further_threads(three_cores):
    assert all(side_by_side(lambda _: threads_used() == {threading.get_ident()}, range(3)))
    with in_turn():
        assert threads_used() == {threading.get_ident()}
    assert threading.get_ident() not in threads_used()


def test_calls_see_the_callers_context(three_cores):
    variable = ContextVar("variable")
    variable.set("set")
    with np.errstate(divide="raise"):
        seen = side_by_side(lambda _: (variable.get(), np.geterr()["divide"]), range(3))
    assert seen == [("set", "raise")] * 3


def test_the_earliest_items_error_is_raised(three_cores):
    later_failed = threading.Event()

    def fail(number):
        if number == 0:
            later_failed.wait(30)
        later_failed.set()
        raise ValueError(f"item {number}")

    with pytest.raises(ValueError, match="item 0"):
        side_by_side(fail, range(3))


@pytest.mark.parametrize("count", [1, 3])
def test_blas_has_one_thread_inside_and_its_own_number_after(monkeypatch, count):
    monkeypatch.setattr(cores, "usable_cores", lambda: count)
    side_by_side(blas_threads, range(1))  # which loads scipy's
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert side_by_side(blas_threads, range(5)) == [{1}] * 5
        assert blas_threads() == before


def test_a_verdict_on_many_labels_is_the_same_on_one_core_and_on_three(monkeypatch):
    monkeypatch.setattr(cores, "MANY_ROWS", 100)
    tables = []
    for count in (1, 3):
        monkeypatch.setattr(cores, "usable_cores", lambda count=count: count)
        tables.append(measured(people(), groups="sex", analyses="accuracy").comparisons)
    pd.testing.assert_frame_equal(*tables, check_exact=True)
