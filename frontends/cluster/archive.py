"""`draftline transcribe --ray`: actors recognise, and only this process writes, each file once."""

import argparse
import logging
import os
import pickle
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from draftline.frontends.cluster.connection import connected
from draftline.frontends.cluster.flags import Replicas
from draftline.frontends.cluster.model import Model
from draftline.frontends.console.stream_flags import stream_options
from draftline.frontends.recognition.recordings import Recording, Update, transcribe_together
from draftline.frontends.transcripts.speakers import Speakers
from draftline.streaming.errors import DraftlineError, OptionError

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer

MAX_TASK_RECORDINGS = 16
MAX_TASK_BYTES = 4 * 2**20
"""Short recordings share a task, and so a batch. A long one has its own."""
TASKS_PER_WORKER = 4
RETRIES = 1

Task = dict[int, Recording]
"""By their places in the archive."""


def transcribe_on_ray(args: argparse.Namespace, recordings: Sequence[Recording]) -> Iterator[Update]:
    """One update for each recording, as each is finished."""
    missing: Task = {}
    for place, recording in enumerate(recordings):
        path = recording.source
        if not isinstance(path, Path) or (path.exists() and not (path.is_file() or path.is_dir())):
            raise OptionError(
                f"{recording.name}: with --ray other processes read the audio, so not from a pipe"
            )
        missing[place] = replace(recording, source=path.absolute())
    model = Model.from_flags(args)
    worker = (model, args.channels, stream_options(args, live=False))
    # Ray's core prints an error about the arguments of Ray Data's own actors on every run.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    with connected(args.ray, model, args.replicas) as replicas:
        size = min(MAX_TASK_RECORDINGS, len(missing) // (TASKS_PER_WORKER * replicas.most))
        # What kept killing its worker is tried again alone, so that one bad file takes no others with it.
        for most in (size, 1):
            for place, update in _run(list(split(missing, most)), worker, model, replicas):
                if missing.pop(place, None):
                    yield replace(update, recording=recordings[place])
    for place in missing:
        recording = recordings[place]
        yield Update(recording, done=True, problem=f"{recording.name}: every worker that tried it failed")


def split(recordings: Task, most: int) -> Iterator[Task]:
    task: Task = {}
    task_bytes = 0
    for place, recording in recordings.items():
        size = _size(recording)
        if task and (len(task) >= most or task_bytes + size > MAX_TASK_BYTES):
            yield task
            task, task_bytes = {}, 0
        task[place] = recording
        task_bytes += size
    if task:
        yield task


def in_order(updates: Iterable[Update], recordings: Iterable[Recording]) -> Iterator[Update]:
    early: dict[Recording, Update] = {}
    expected = iter(recordings)
    due = next(expected, None)
    for update in updates:
        early[update.recording] = update
        while due is not None and due in early:
            yield early.pop(due)
            due = next(expected, None)


class Worker:
    def __init__(self, model: Model, speakers: Speakers | None, options: Mapping[str, Any]) -> None:
        self._model = model
        self._speakers = speakers
        self._options = options
        self._recognizer: Recognizer | None = None

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        result: dict[int, Update] | DraftlineError
        try:
            result = self._transcribe(pickle.loads(row["task"]))
        except DraftlineError as error:
            # The model or an option is wrong. A bad recording is only an update with a problem.
            result = error
        return {"result": pickle.dumps(result)}

    def _transcribe(self, task: Task) -> dict[int, Update]:
        self._recognizer = self._recognizer or self._model.load()
        places, whole, events = iter(task), {}, []
        for update in transcribe_together(self._recognizer, task.values(), self._speakers, **self._options):
            events += update.events
            if update.done:
                whole[next(places)], events = replace(update, events=events), []
        return whole


def _run(
    tasks: Sequence[Task], worker: tuple[Any, ...], model: Model, replicas: Replicas
) -> Iterator[tuple[int, Update]]:
    if not tasks:
        return
    from ray import data

    logging.getLogger("ray.data").handlers = [logging.NullHandler()]
    context = data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.max_errored_blocks = -1
    most = min(replicas.most, len(tasks))
    pool = data.ActorPoolStrategy(
        min_size=min(replicas.least, most), initial_size=most, max_size=most, max_tasks_in_flight_per_actor=1
    )
    rows = data.from_items([{"task": pickle.dumps(task)} for task in tasks], override_num_blocks=len(tasks))
    # Without a limit, a file that crashes its worker is retried for ever. Ray 2.64 will drop this argument.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        results = rows.map(
            Worker, fn_constructor_args=worker, compute=pool, max_task_retries=RETRIES, **model.resources
        )
    for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
        for result in map(pickle.loads, batch["result"]):
            if isinstance(result, DraftlineError):
                raise result
            yield from result.items()


def _size(recording: Recording) -> int:
    try:
        return Path(str(recording.source)).stat().st_size
    except OSError:
        return 0
