"""Steps on real threads, sharing one core."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from draftline.frontends.server.cores import Cores
from draftline.frontends.server.policy import Work
from draftline.streaming.runtime.tasks import ask, run_alone
from tests.server.harness import wait_until


@pytest.mark.parametrize(
    ("under_way", "order"),
    [
        (Work.SPARE, ["listens", "reads", "first goes on"]),
        (Work.LIVE, ["listens", "first goes on", "reads"]),
    ],
)
def test_a_new_step_listens_at_once_and_then_takes_its_place(under_way, order):
    cores, log, began = Cores(1), [], threading.Event()

    def model(items):
        log.extend(items)
        return items

    def first():
        with cores.hold(under_way):
            began.set()
            wait_until(lambda: cores._waiting)
            run_alone(ask(model, "first goes on"))

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(first)
        began.wait()
        with cores.hold(Work.LIVE):
            log.append("listens")
            run_alone(ask(model, "reads"))
        running.result()
    assert log == order


def test_no_more_steps_compute_than_there_are_cores_and_a_failure_frees_its_own():
    cores, computing, most = Cores(2), set(), []

    def model(items):
        computing.add(items[0])
        threading.Event().wait(0.001)
        most.append(len(computing))
        computing.remove(items[0])
        return items

    def step(number):
        with cores.hold(Work(number % 3)):
            for _ in range(5):
                run_alone(ask(model, number))
            raise ArithmeticError

    with ThreadPoolExecutor(8) as pool:
        failures = [pool.submit(step, number) for number in range(24)]
    assert all(isinstance(each.exception(), ArithmeticError) for each in failures)
    assert max(most) == 2
