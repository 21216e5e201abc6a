"""The running sfit never outlives or hangs its caller."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
import sfit

PATIENCE = 120  # seconds; only a failing test waits that long


def pid(checker: sfit.Checker) -> int:
    assert checker._child
    return checker._child.process.pid


def has_ended(process: int) -> bool:
    try:
        return "State:\tZ" in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return True


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def pause(process: int) -> None:
    os.kill(process, signal.SIGSTOP)
    os.waitpid(process, os.WUNTRACED)


def tasks(report: sfit.Report) -> int:
    assert report.allocation
    return report.allocation.tasks


def test_many_requests_at_once_come_back_in_order(checker: sfit.Checker) -> None:
    """Both the requests and the answers are many times what a socket holds."""
    reports = checker.check_many({"args": [f"--comment={'x' * 500}"], "id": number} for number in range(3000))
    assert [report.id for report in reports] == list(range(3000))
    assert checker.check_many([]) == []


def test_threads_get_their_own_answers_from_one_child(checker: sfit.Checker) -> None:
    child = pid(checker)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda number: checker.check(id=number).id, range(400))) == list(range(400))
    assert pid(checker) == child


def test_it_outlasts_the_thread_that_started_it() -> None:
    with ThreadPoolExecutor(1) as pool:
        checker = pool.submit(sfit.Checker, site="demo").result()
    child = pid(checker)
    with checker:
        assert (tasks(checker.check("-n3")), pid(checker)) == (3, child)


def test_a_fork_answers_while_a_thread_of_its_parent_waits(checker: sfit.Checker) -> None:
    child = pid(checker)
    pause(child)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(checker.check, "-n2")
        wait_for(lambda: checker._child is None)

        def in_fork() -> None:
            with checker:
                sys.exit(tasks(checker.check("-n5")))

        fork = multiprocessing.get_context("fork").Process(target=in_fork, daemon=True)
        fork.start()
        fork.join(PATIENCE)
        os.kill(child, signal.SIGCONT)
        assert (fork.exitcode, tasks(waiting.result()), pid(checker)) == (5, 2, child)


def test_a_pool_of_processes_can_be_sent_it(checker: sfit.Checker) -> None:
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert [tasks(report) for report in pool.map(checker.check, ["-n1", "-n2", "-n3"])] == [1, 2, 3]


def test_it_ends_when_closed_or_dropped() -> None:
    with sfit.Checker(site="demo") as checker:
        closed = pid(checker)
    dropped = pid(sfit.Checker(site="demo"))
    assert not Path(f"/proc/{closed}").exists() and not Path(f"/proc/{dropped}").exists()
    with pytest.raises(sfit.Error, match="closed"):
        checker.check()


@pytest.mark.parametrize("ending", ["", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_it_ends_with_its_caller_though_a_fork_lives_on(ending: str) -> None:
    code = f"""import os, sys, sfit
checker = sfit.Checker(site="demo")
print(checker._child.process.pid, flush=True)
if os.fork() == 0:
    sys.stdin.read()
else:
    {ending or "pass"}"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as caller:
        assert caller.stdout
        child = int(caller.stdout.readline())
        wait_for(lambda: has_ended(child))


def test_one_that_was_killed_is_replaced(checker: sfit.Checker) -> None:
    child = pid(checker)
    os.kill(child, signal.SIGKILL)
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    assert tasks(checker.check("-n2")) == 2


def test_one_that_is_killed_at_work_raises(checker: sfit.Checker) -> None:
    child = pid(checker)
    pause(child)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(checker.check_many, [["x" * 1000]] * 1000)
        wait_for(lambda: any(frame.f_code.co_name == "exchange" for frame in sys._current_frames().values()))
        os.kill(child, signal.SIGKILL)
        with pytest.raises(sfit.Error, match="ended by signal 9"):
            waiting.result()
    assert tasks(checker.check("-n2")) == 2


def test_one_that_gives_no_answer_raises() -> None:
    os.mkfifo("slurm.conf")
    with pytest.raises(sfit.Error, match="no answer in 0.2 seconds"):
        sfit.Checker(site="demo", policy="./slurm.conf", timeout=0.2)


def test_an_interrupted_check_leaves_no_answer_for_the_next(checker: sfit.Checker) -> None:
    def interrupt_once_it_waits() -> None:
        wait_for(lambda: sys._current_frames()[caller].f_code.co_name == "exchange")
        signal.pthread_kill(caller, signal.SIGUSR1)

    child, caller = pid(checker), threading.get_ident()
    pause(child)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(interrupt_once_it_waits)
        checker.check("-n2")
    signal.signal(signal.SIGUSR1, before)
    assert has_ended(child) and tasks(checker.check("-n3")) == 3


def test_a_default_timeout_for_sockets_changes_nothing() -> None:
    socket.setdefaulttimeout(0.001)
    try:
        assert tasks(sfit.check("-n2", site="demo")) == 2
    finally:
        socket.setdefaulttimeout(None)
