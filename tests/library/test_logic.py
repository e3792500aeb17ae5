"""Seeded property tests of the parts that need no model."""

import errno
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from draftline import AudioError, ModelError, OptionError, Options
from draftline.streaming.decoders.alignment import Aligner
from draftline.streaming.decoders.draft import Draft
from draftline.streaming.decoders.hotwords.trie import Node, PhraseTrie
from draftline.streaming.decoders.pruning import earned, prune
from draftline.streaming.decoders.search import Span
from draftline.streaming.languages import ENGLISH
from draftline.streaming.models.family import Frames
from draftline.streaming.runtime import cache
from draftline.streaming.runtime.nn.attention import KVCache
from draftline.streaming.runtime.tasks import ask, both, run_together
from draftline.streaming.runtime.threads import Team, spread
from draftline.streaming.segments.endpointing import cut_frame, quietest
from draftline.streaming.segments.inlet import Inlet
from draftline.streaming.text import group_pieces, join_words
from draftline.streaming.tuning import AlignmentTuning

seeds = pytest.mark.parametrize("seed", range(10))


def random_frames(rng, count, labels=3):
    return torch.from_numpy(rng.normal(0, 2, (count, labels)).astype(np.float32)).log_softmax(1)


def draft_of(log_probs):
    draft = Draft(0, 0.02)
    draft.append(Frames(log_probs, len(log_probs)))
    return draft


def collapse(path):
    return tuple(label for label, _ in itertools.groupby(path) if label)


@seeds
def test_a_draft_built_in_chunks_equals_one_read_at_once(seed):
    rng = np.random.default_rng(seed)
    draft, settled = Draft(0, 0.02), []
    for _ in range(12):
        frames, keep = random_frames(rng, 6), int(rng.integers(0, 7))
        draft.append(Frames(frames, keep))
        expected = torch.cat([*settled, frames])
        assert tuple(token.label for token in draft.tokens) == collapse(expected.argmax(1).tolist())
        np.testing.assert_allclose(draft.tokens, draft_of(expected).tokens, atol=1e-5)
        settled.append(frames[:keep])
    draft.truncate(9)
    np.testing.assert_allclose(draft.tokens, draft_of(expected[:9]).tokens, atol=1e-5)


@seeds
def test_alignment_finds_the_best_of_all_paths(seed):
    aligner = Aligner(
        draft_of(random_frames(np.random.default_rng(seed), 6)),
        SimpleNamespace(separators=()),
        AlignmentTuning(),
    )
    steps = [np.diff(aligner.sums(label)) for label in range(3)]

    def regret(path):
        return sum(steps[label][frame] for frame, label in enumerate(path))

    best = {}
    for path in itertools.product(range(3), repeat=6):
        best[collapse(path)] = max(best.get(collapse(path), -np.inf), regret(path))
    for labels, expected in best.items():
        place = aligner.extend(aligner.start, labels)
        path = [0] * 6
        for label, (_, start, end) in zip(labels, aligner.steps(place), strict=True):
            path[start:end] = [label] * (end - start)
        assert collapse(path) == labels
        assert (place.final_regret, regret(path)) == pytest.approx((expected, expected), abs=1e-6)
    assert aligner.extend(aligner.start, [1, 1, 1, 1]).regret == -np.inf


@pytest.mark.parametrize(
    ("tokens", "bonus"),
    [([1, 2], 2), ([1, 2, 3], 2), ([1, 2, 3, 4], 4), ([1, 9], 0), ([1, 1, 2], 2), ([5, 5], 2)],
)
def test_only_completed_hotwords_keep_their_bonus(tokens, bonus):
    trie = PhraseTrie([[1, 2, 3, 4], [1, 2], [5]], boost=1.0)
    node, total = trie.root, 0
    for token in [*tokens, 0]:
        node, change = trie.step(node, token)
        total += change
    assert total == bonus


@seeds
def test_bfloat16_attention_equals_float32_at_any_length(seed):
    torch.manual_seed(seed)
    rows, end = torch.randint(1, 200, (2,)).tolist()
    queries, keys, values = torch.randn(rows, 32), torch.randn(end, 32), torch.randn(end, 32)
    start, results = end // 3, []
    bias = torch.randn(end - start) if seed % 2 else None
    for dtype in (torch.float32, torch.bfloat16):
        memory = KVCache(4, dtype)
        memory.write(0, torch.randn(end + 5, 32), torch.randn(end + 5, 32))
        memory.write(0, keys, values)
        results.append(memory.attend(queries, end, start=start, bias=bias))
    torch.testing.assert_close(*results, atol=0.06, rtol=0)


def test_tasks_share_calls_and_a_failure_ends_only_its_own_task():
    calls = []

    def invert(numbers):
        calls.append(numbers)
        return [1 / number for number in numbers]

    def task(number):
        return (yield from ask(invert, (yield from ask(invert, number))))

    assert run_together([task(2), task(4)]) == [2, 4]
    assert calls == [[2, 4], [0.5, 0.25]]
    two, failure, four = run_together([task(2), task(0), task(4)])
    assert (two, type(failure), four) == (2, ZeroDivisionError, 4)


@seeds
def test_a_team_divides_tasks_and_their_parts_among_its_threads_and_no_more(seed):
    rng, size = np.random.default_rng(seed), 2 + seed % 3
    room, threads = threading.Semaphore(size), set()

    def square(number):
        assert room.acquire(blocking=False)
        threads.add(threading.get_ident())
        time.sleep(0.0005)
        room.release()
        return number**2

    def sum_squares(counts):
        return [sum(spread(square, range(count))) for count in counts]

    def task(counts):
        totals = []
        for count in counts:
            totals.append((yield from ask(sum_squares, count)))
        return totals

    team = Team(size)
    for tasks in (1, 7):
        threads.clear()
        work = [rng.integers(2, 6, rng.integers(1, 5)).tolist() for _ in range(tasks)]
        results = team.run(partial(run_together, [task(counts) for counts in work]))
        assert results == [[sum(n**2 for n in range(count)) for count in counts] for counts in work]
        assert len(threads) > 1


def test_both_halves_of_a_task_run_at_once_and_a_failure_is_only_that_tasks():
    meeting = threading.Barrier(2, timeout=30)

    def meet(names):
        meeting.wait()
        return names

    def invert(numbers):
        return [1 / number for number in numbers]

    assert Team(2).run(lambda: run_together([both(ask(meet, "a"), ask(meet, "b"))])) == [("a", "b")]
    good, bad = run_together([both(ask(invert, 2), ask(invert, number)) for number in (4, 0)])
    assert (good, type(bad)) == ((0.5, 0.25), ZeroDivisionError)


def test_threads_that_wait_for_each_other_never_run_out():
    def nap(items):
        time.sleep(0.01)
        return items

    def nested(depth):
        yield from ask(nap, depth)
        return 1 + (yield from both(ask(list, 0), nested(depth - 1)))[1] if depth else 0

    assert Team(2).run(lambda: run_together([nested(6)])) == [6]


def test_a_failure_on_a_lent_thread_reaches_its_task_and_the_thread_is_lent_again():
    def threads_used(divisors):
        return [set(spread(lambda n: 1 / n and threading.get_ident(), each)) for each in divisors]

    team = Team(2)
    (failure,) = team.run(lambda: run_together([ask(threads_used, [1, 0])]))
    (threads,) = team.run(lambda: run_together([ask(threads_used, [1, 1])]))
    assert (type(failure), len(threads)) == (ZeroDivisionError, 2)


@seeds
def test_pruning_keeps_the_best_of_each_future_and_the_leader_without_lent_bonuses(seed):
    rng, nodes = np.random.default_rng(seed), [Node(), Node(lent=6.0)]
    candidates = [
        SimpleNamespace(score=rng.normal(node.lent / 2, 1), phrase=node, ending=rng.integers(4))
        for node in nodes * 10
    ]
    kept = prune(candidates, 3, margin=2, future=lambda h: h.ending)
    leader = max(candidates, key=earned)
    assert leader in kept
    assert len(kept) <= 3 + (kept[-1] is leader)
    assert kept == sorted(kept, key=lambda h: -h.score)
    for h in candidates:
        twins = [k for k in kept if (k.phrase, k.ending) == (h.phrase, h.ending)]
        assert len(twins) <= 1
        assert twins[0].score >= h.score if twins else h.score < max(leader.score - 2, kept[:3][-1].score)


@seeds
def test_the_quietest_moment_is_a_gap_only_if_it_is_long_and_deep(seed):
    rng = np.random.default_rng(seed)
    middle = int(rng.integers(4000, 60000))
    for length_s, gain, is_gap in ((0.2, 0.01, True), (0.2, 0.3, False), (0.08, 0.01, False)):
        samples, half = rng.normal(0.5, 0.1, 64000), round(length_s * 8000)
        samples[middle - half : middle + half] = rng.normal(0.5, 0.1 * gain, 2 * half)
        assert quietest(samples, 16000) == (pytest.approx(middle, abs=1000), is_gap)


@pytest.mark.parametrize("rate", [8000, 11025, 44100, 48000])
def test_resampling_ignores_block_sizes_and_never_drifts(rate):
    rng = np.random.default_rng(rate)
    samples = rng.normal(0, 0.1, rate * 3).astype(np.float32)

    def through(blocks, signal=None):
        inlet, output = Inlet(rate, 16000), []
        for block in blocks:
            inlet.put(block)
            if signal:
                inlet.signal(signal)
            output.append(inlet.take(10)[0])
        inlet.signal("end")
        return np.concatenate([*output, inlet.take(10)[0]])

    blocks = np.split(samples, np.sort(rng.integers(0, len(samples), 300)))
    np.testing.assert_array_equal(through(blocks), through([samples]))
    assert len(through(blocks, "flush")) == 48000


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([0.0, np.nan], "NaN"),
        ([np.inf], "infinite"),
        (np.zeros((9, 2)), "one channel"),
        (b"\0\0", "frombuffer"),
    ],
)
def test_unusable_samples_are_refused_with_the_cause(samples, cause):
    with pytest.raises(AudioError, match=cause):
        Inlet(16000, 16000).put(samples)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"silense_ms": 500}, "did you mean 'silence_ms'"),
        ({"beam": 1000}, "from 1 to 32"),
        ({"beam": 2.5}, "whole number"),
        ({"ctc_weight": float("nan")}, "ctc_weight"),
        ({"partials": "no"}, "true or false"),
        ({"hotwords": "Ada"}, "list of phrases"),
        ({"chunk_frames": 0}, "positive"),
    ],
)
def test_bad_options_are_refused_with_the_cause(changes, message):
    with pytest.raises(OptionError, match=message):
        Options().updated(changes)


@seeds
def test_a_cut_falls_between_words(seed):
    edges = np.cumsum(np.random.default_rng(seed).integers(2, 25, 80)).tolist()
    words = [Span("word", start, end, 1) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    frame = cut_frame(words, edges[-1], edges[-1] // 4)
    assert edges[-1] * 0.7 < frame < edges[-1]
    assert not any(word.start < frame < word.end for word in words)


def test_a_full_stop_after_a_dangling_word_does_not_end_a_sentence():
    assert [ENGLISH.sounds_finished(word) for word in ("home.", 'home?"', "the.", "home,", "home...")] == [
        True,
        True,
        False,
        False,
        False,
    ]


def test_chinese_is_split_into_characters_and_joined_without_spaces():
    words = [text for text, _ in group_pieces([" 你", "好", "，", "Py", "thon", " is", " good", "."])]
    assert words == ["你", "好，", "Python", "is", "good."]
    assert join_words(words) == "你好，Python is good."


def test_a_derived_file_is_built_once_and_again_when_stale_or_deleted(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTLINE_CACHE", str(tmp_path / "cache"))
    source, builds = tmp_path / "weights", []

    def derive():
        return cache.derived(source, "copy", lambda to: builds.append(to.write_text(source.read_text())))

    source.write_text("one")
    first = derive()
    assert (derive().read_text(), len(builds)) == ("one", 1)
    source.write_text("three")
    assert derive().read_text() == "three"
    assert not first.exists()
    derive().unlink()
    assert derive().read_text() == "three"


def test_a_derived_file_follows_the_configs_and_is_rebuilt_when_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTLINE_CACHE", str(tmp_path / "cache"))
    source, config = tmp_path / "weights", tmp_path / "generation_config.json"
    source.write_text("weights")

    def derive():
        return cache.derived(source, "graph", lambda to: to.write_text(config.read_text()))

    for suppressed in ("[1]", "[2]"):
        config.write_text(suppressed)
        assert derive().read_text() == suppressed
    for damage in ("[3]", ""):
        derive().write_text(damage)
        assert derive().read_text() == "[2]"


def test_a_full_cache_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTLINE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "weights").touch()

    def build(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(ModelError, match=r"cache folder .*No space left.*DRAFTLINE_CACHE"):
        cache.derived(tmp_path / "weights", "graph", build)


def test_work_is_not_split_and_the_programs_torch_keeps_its_threads():
    def in_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch.get_num_threads).result()

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert Team(2).run(lambda: spread(lambda _: torch.get_num_threads(), range(4))) == [1] * 4
        assert Team(2).run(in_a_new_thread) == 3
        assert (torch.get_num_threads(), in_a_new_thread()) == (3, 3)
    finally:
        torch.set_num_threads(before)


def test_tuning_is_reached_by_dotted_keys_and_only_what_a_decoder_reads_is_shown():
    options = Options().updated({"ssd.candidates": 3, "decoder": "attention"})
    assert (options.ssd.candidates, options.in_force()["ssd.candidates"]) == (3, 3)
    assert not {"ctc_weight", "sasd.memory"} & options.in_force().keys()
    with pytest.raises(OptionError, match=r"ssd\.candidates must be a whole number from 1 to 256"):
        options.updated({"ssd.candidates": 0})
