"""Code written for one stream, run in batches.

A task is a generator that asks for model calls and never makes them. Tasks that wait on the same function
are answered by one call to it.
"""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from draftline.streaming.runtime.interruption import give_way
from draftline.streaming.runtime.threads import current_team

Batched = Callable[[list[Any]], Sequence[Any]]
type Task[Result] = Generator[tuple[Batched, Any], Any, Result]


def ask[Item, Result](function: Callable[[list[Item]], Sequence[Result]], item: Item) -> Task[Result]:
    """`result = yield from ask(model.method, item)` is `model.method([item])[0]`, batched with others."""
    result: Result = yield function, item
    return result


def done[Result](result: Result) -> Task[Result]:
    """A task that needs no model."""
    yield from ()
    return result


def together[Result](tasks: Sequence[Task[Result]]) -> Task[list[Result | Exception]]:
    """`run_together` within a task."""
    if tasks[1:]:
        return (yield from ask(_run_groups, tasks))
    try:
        return [(yield from tasks[0])] if tasks else []
    except Exception as error:
        return [error]


def both[Item, Result](first: Task[Item], second: Task[Result]) -> Task[tuple[Item, Result]]:
    """The results of two tasks, which run at once if a thread is idle."""
    tasks: list[Task[Any]] = [first, second]
    one, other = yield from together(tasks)
    return returned(one), returned(other)


def returned[Result](outcome: Result | Exception) -> Result:
    """A task's result. Its failure is raised."""
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _run_groups(groups: list[Sequence[Task[Any]]]) -> list[list[Any]]:
    outcomes = iter(run_together([task for group in groups for task in group]))
    return [[next(outcomes) for _ in group] for group in groups]


class _Request(NamedTuple):
    task: Task[Any]
    function: Batched
    item: Any


def run_together[Result](tasks: Sequence[Task[Result]]) -> list[Result | Exception]:
    """Run tasks to their ends. A task that fails yields its exception and leaves the others running."""
    outcomes: dict[Task[Result], Result | Exception] = {}
    helpers: list[Future[None]] = []
    # A generator is started by sending it None, which `list` hands back.
    _answer([_Request(task, list, None) for task in tasks], outcomes, helpers)
    if helpers and (team := current_team.get()):
        team.wait(helpers)
    return [outcomes[task] for task in tasks]


def _answer(waiting: list[_Request], outcomes: dict[Task[Any], Any], helpers: list[Future[None]]) -> None:
    """Answer requests until their tasks end. A thread that falls idle takes over half of them."""
    team = current_team.get()
    while waiting:
        if (
            team
            and waiting[1:]
            and (helper := team.offer(partial(_answer, waiting[1::2], outcomes, helpers)))
        ):
            helpers.append(helper)
            waiting = waiting[::2]
            continue
        function = waiting[0].function
        if function is not list:
            give_way.get()()
        batch = [request for request in waiting if request.function == function]
        waiting = [request for request in waiting if request.function != function]
        for (task, _, _), answer in zip(batch, _call(function, [each.item for each in batch]), strict=True):
            try:
                asked = task.throw(answer) if isinstance(answer, Exception) else task.send(answer)
                waiting.append(_Request(task, *asked))
            except StopIteration as stop:
                outcomes[task] = stop.value
            except Exception as error:
                outcomes[task] = error


def run_alone[Result](task: Task[Result]) -> Result:
    """Run one task as a batch of one."""
    return returned(run_together([task])[0])


def _call(function: Batched, items: list[Any]) -> Sequence[Any]:
    try:
        return function(items)
    except Exception as error:
        if len(items) == 1:
            return [error]
        # Models advance an item's state only once the whole call has succeeded, so each can be retried.
        return [_call(function, [item])[0] for item in items]
