"""The scheduling policy on a simulated clock, with no model."""

import random

import pytest

from draftline.frontends.server.policy import (
    BATCH_AUDIO_S,
    PACE,
    SHARED_SPARE_STEP_S,
    SHED_LAG_S,
    Policy,
    Turn,
)

TICK_S = 0.01
CHUNK_S = 0.32


def waiting(since, **fields):
    turn = Turn(**{"backlog_s": CHUNK_S, **fields})
    turn.wait(since)
    return turn


class Simulation:
    """Streams whose audio arrives at some multiple of real time, on workers of a fixed speed."""

    def __init__(self, speeds, workers, files=0, seed=0):
        rng = random.Random(seed)
        self.policy = Policy(workers)
        self.speeds = {Turn(backlog_s=rng.uniform(0, CHUNK_S)): speed for speed in speeds}
        self.speeds |= {Turn(is_file=True): 1000 for _ in range(files)}
        self.turns = list(self.speeds)
        self.done_s = dict.fromkeys(self.turns, 0.0)
        self.worst_backlog_s = dict.fromkeys(self.turns, 0.0)
        self.steps, self.running = [], []

    def run(self, seconds):
        for tick in range(round(seconds / TICK_S)):
            now = tick * TICK_S
            for job in [job for job in self.running if job[0] <= now]:
                self.running.remove(job)
                for turn, audio_s in job[2].items():
                    turn.charge(audio_s, 0)
                    self.done_s[turn] += audio_s
                    if turn.backlog_s >= CHUNK_S:
                        turn.wait(max(turn.served, now - turn.backlog_s))
            for turn, speed in self.speeds.items():
                turn.backlog_s = min(120, turn.backlog_s + speed * TICK_S)
                self.worst_backlog_s[turn] = max(self.worst_backlog_s[turn], turn.backlog_s)
                if turn.backlog_s >= CHUNK_S and not any(turn in job[2] for job in self.running):
                    turn.wait(now)
            while step := self.policy.choose(self.turns, [job[1] for job in self.running], now):
                taken = {
                    turn: min(turn.backlog_s, step.max_audio_s if turn.is_file else 2) for turn in step.turns
                }
                for turn, audio_s in taken.items():
                    turn.backlog_s -= audio_s
                cost = 0.12 if step.correct_partials else 0.07
                self.running.append((now + cost * sum(taken.values()), step, taken))
                self.steps.append(step)
        return self


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("workers", [1, 2])
def test_live_streams_stay_on_time_beside_uploads_and_fast_senders(workers, seed):
    live = 4 * workers
    run = Simulation([1] * live + [50], workers, files=2, seed=seed).run(40)
    assert max(run.worst_backlog_s[turn] for turn in run.turns[:live]) < 1.2
    assert run.done_s[run.turns[live]] > 40
    assert all(run.done_s[turn] > 10 for turn in run.turns[-2:])


def test_a_fast_sender_gets_little_more_than_its_pace_when_nothing_is_spare():
    run = Simulation([1] * 12 + [50], workers=1).run(40)
    assert 35 < run.done_s[run.turns[-1]] < 40 * PACE + 10


@pytest.mark.parametrize("senders", [1, 2, 5])
def test_fast_senders_get_every_worker_that_they_can_use_when_nobody_is_live(senders):
    run = Simulation([50] * senders, workers=2).run(10)
    assert sum(run.done_s.values()) > 0.85 * min(senders, 2) * 10 / 0.12


def test_corrections_are_shed_only_as_far_as_the_load_needs():
    light, heavy = (Simulation([1] * streams, workers=2).run(30) for streams in (6, 22))
    assert all(step.correct_partials for step in light.steps)
    assert 0 < sum(step.correct_partials for step in heavy.steps) < len(heavy.steps)
    assert max(heavy.worst_backlog_s.values()) < 1.5


def test_live_audio_goes_before_a_file_that_has_waited_longer():
    file, live = waiting(0.0, is_file=True), waiting(5.0)
    policy = Policy(1)
    assert policy.choose([file, live], [], 5.0).turns == [live]
    assert policy.choose([file, live], [], 5.1).max_audio_s == SHARED_SPARE_STEP_S


def test_one_worker_is_kept_for_live_streams():
    turns = [waiting(0.0, is_file=True), waiting(0.0, is_file=True), Turn()]
    policy = Policy(2)
    first = policy.choose(turns, [], 0.0)
    assert policy.choose(turns, [first], 0.0) is None
    assert policy.choose(turns[:2], [first], 0.0) is not None


def test_a_file_takes_long_steps_only_while_a_worker_stays_free():
    def step_s(workers, files):
        return Policy(workers).choose([waiting(0.0, is_file=True) for _ in range(files)], [], 0.0).max_audio_s

    assert step_s(workers=2, files=1) > step_s(workers=2, files=2) == step_s(workers=1, files=1)


def test_the_latest_stream_goes_first_and_a_batch_is_bounded():
    turns = [waiting(-number, backlog_s=1.0) for number in range(20)]
    step = Policy(1).choose(turns, [], SHED_LAG_S)
    assert step.turns == turns[::-1][: int(BATCH_AUDIO_S)]
    assert not step.correct_partials


@pytest.mark.parametrize(("cost", "streams"), [(0.005, 12), (0.045, 4), (0.3, 1)])
def test_a_live_batch_is_smaller_for_a_costlier_model(cost, streams):
    policy = Policy(1)
    for _ in range(500):
        policy.learn(cost, 1.0)
    assert len(policy.choose([waiting(0.0, backlog_s=0.5) for _ in range(20)], [], 0.0).turns) == streams


@pytest.mark.parametrize(
    ("lag_s", "work"), [(0.1, (True, True)), (0.4, (False, True)), (0.8, (False, False))]
)
def test_partials_give_way_by_degrees(lag_s, work):
    step = Policy(1).choose([waiting(0.0), waiting(lag_s)], [], lag_s)
    assert (step.correct_partials, step.draft_partials) == work


def test_a_stream_that_has_caught_up_is_live_again_within_seconds():
    turn, policy = Turn(), Policy(1)
    for now in range(100):
        turn.wait(now / 10)
        policy.choose([turn], [], now / 10)
        turn.charge(2.0, 0)
    turn.wait(10.0)
    assert not turn.is_live(10.0)
    assert turn.is_live(12.0)


def test_a_flood_of_flushes_loses_live_priority():
    turn, policy = Turn(), Policy(1)
    for _ in range(5):
        turn.wait(0.0)
        policy.choose([turn], [], 0.0)
        turn.charge(0.0, 1)
    turn.wait(0.0)
    assert not turn.is_live(0.0)
