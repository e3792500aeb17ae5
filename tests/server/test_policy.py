"""The scheduling policy on a simulated clock, with no model."""

import random

import pytest

from draftline.frontends.server.policy import (
    BATCH_AUDIO_S,
    OVERTAKE_S,
    PACE,
    SHARED_SPARE_STEP_S,
    SHED_LAG_S,
    STEPS_A_WORKER,
    Policy,
    Step,
    Turn,
    Work,
)

TICK_S = 0.01
CHUNK_S = 0.32
COST = 0.06


def waiting(since, **fields):
    turn = Turn(**{"backlog_s": CHUNK_S, **fields})
    turn.wait(since)
    return turn


class Simulation:
    """Streams whose audio arrives at some multiple of real time, on workers of a fixed speed."""

    def __init__(self, speeds, workers, files=0, seed=0):
        rng = random.Random(seed)
        self.policy, self.workers = Policy(workers), workers
        self.speeds = {Turn(backlog_s=rng.uniform(0, CHUNK_S)): speed for speed in speeds}
        self.speeds |= {Turn(is_file=True): 1000 for _ in range(files)}
        self.turns = list(self.speeds)
        self.done_s = dict.fromkeys(self.turns, 0.0)
        self.worst_backlog_s = dict.fromkeys(self.turns, 0.0)
        self.steps, self.running = [], []

    def run(self, seconds):
        for tick in range(round(seconds / TICK_S)):
            now = tick * TICK_S
            for job in sorted(self.running, key=lambda job: job[1].work)[: self.workers]:
                job[0] -= TICK_S
                if job[0] <= 0:
                    self.finish(job, now)
            for turn, speed in self.speeds.items():
                turn.backlog_s = min(120, turn.backlog_s + speed * TICK_S)
                self.worst_backlog_s[turn] = max(self.worst_backlog_s[turn], turn.backlog_s)
                if turn.backlog_s >= CHUNK_S and not turn.stepping:
                    turn.wait(now)
            while step := self.policy.choose(self.turns, [job[1] for job in self.running], now):
                self.begin(step)
        return self

    def begin(self, step):
        self.steps.append(step)
        if step.work is Work.PARTIALS:
            self.running.append([0.02 if step.correct_partials else 0.01, step, {}])
            return
        taken = {turn: min(turn.backlog_s, step.max_audio_s if turn.is_file else 2) for turn in step.turns}
        for turn, audio_s in taken.items():
            turn.backlog_s -= audio_s
        self.running.append([COST * sum(taken.values()), step, taken])

    def finish(self, job, now):
        self.running.remove(job)
        for turn, audio_s in job[2].items():
            turn.charge(audio_s, 0)
            self.done_s[turn] += audio_s
            turn.stale_since = (turn.stale_since or now) if turn.keeps_up else None
        for turn in job[1].turns:
            turn.stepping = False
            if turn.backlog_s >= CHUNK_S:
                turn.wait(max(turn.served, now - turn.backlog_s))

    @property
    def partials(self):
        return [step for step in self.steps if step.work is Work.PARTIALS]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("workers", [1, 2])
def test_live_streams_stay_on_time_beside_uploads_and_fast_senders(workers, seed):
    live = 4 * workers
    run = Simulation([1] * live + [50], workers, files=2, seed=seed).run(40)
    assert max(run.worst_backlog_s[turn] for turn in run.turns[:live]) < 1.2
    assert run.done_s[run.turns[live]] > 40
    assert all(run.done_s[turn] > 10 for turn in run.turns[-2:])


def test_a_fast_sender_gets_little_more_than_its_pace_when_nothing_is_spare():
    run = Simulation([1] * 15 + [50], workers=1).run(40)
    assert 35 < run.done_s[run.turns[-1]] < 40 * PACE + 10


@pytest.mark.parametrize("senders", [1, 2, 5])
def test_fast_senders_get_every_worker_that_they_can_use_when_nobody_is_live(senders):
    run = Simulation([50] * senders, workers=2).run(10)
    assert sum(run.done_s.values()) > 0.85 * min(senders, 2) * 10 / COST


def test_partials_are_shed_only_as_far_as_the_load_needs_and_evenly():
    light, heavy = (Simulation([1] * streams, workers=2).run(30) for streams in (6, 28))
    assert all(step.correct_partials for step in light.partials)
    assert len(light.partials) > 0.9 * 6 * 30 / CHUNK_S
    assert (
        sum(step.correct_partials for step in heavy.partials) < len(heavy.partials) < 0.5 * 28 * 30 / CHUNK_S
    )
    counts = [sum(step.turns == [turn] for step in heavy.partials) for turn in heavy.turns]
    assert min(counts) > 0.7 * max(counts)
    assert max(heavy.worst_backlog_s.values()) < 1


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


def test_live_audio_waits_only_a_moment_for_other_live_steps_and_not_at_all_for_the_rest():
    def starts(running, now):
        return Policy(1).choose([waiting(0.0)], [Step([], work) for work in running], now) is not None

    assert starts([Work.PARTIALS, Work.SPARE], 0.0)
    assert not starts([Work.LIVE], OVERTAKE_S / 2)
    assert starts([Work.LIVE], 2 * OVERTAKE_S)
    assert not starts([Work.LIVE] * STEPS_A_WORKER, 10.0)


@pytest.mark.parametrize(("lag_s", "corrected"), [(SHED_LAG_S / 2, True), (SHED_LAG_S * 2, False)])
def test_the_oldest_partial_comes_after_live_audio_and_before_a_file(lag_s, corrected):
    file, live, newer, older = (
        waiting(0.0, is_file=True),
        waiting(1.0),
        Turn(stale_since=1.1),
        Turn(stale_since=1.0),
    )
    steps = [Policy(1).choose([file, newer, older, live], [], 1.0 + lag_s) for _ in range(4)]
    assert [step.turns for step in steps] == [[live], [older], [newer], [file]]
    assert steps[1].correct_partials == corrected


def test_a_stream_that_has_caught_up_is_live_again_within_seconds():
    turn, policy = Turn(), Policy(1)
    for now in range(100):
        turn.wait(now / 10)
        policy.choose([turn], [], now / 10)
        turn.charge(2.0, 0)
        turn.stepping = False
    turn.wait(10.0)
    assert not turn.is_live(10.0)
    assert turn.is_live(12.0)


def test_a_flood_of_flushes_loses_live_priority():
    turn, policy = Turn(), Policy(1)
    for _ in range(5):
        turn.wait(0.0)
        policy.choose([turn], [], 0.0)
        turn.charge(0.0, 1)
        turn.stepping = False
    turn.wait(0.0)
    assert not turn.is_live(0.0)
