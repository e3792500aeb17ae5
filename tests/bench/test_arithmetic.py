"""Scripted logs, whose figures can be worked out on paper."""

import json
import math
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from draftline.frontends.bench.analysis import analyse
from draftline.frontends.bench.budgets import misses, parse_budget
from draftline.frontends.bench.capacity import highest_passing, next_count
from draftline.frontends.bench.clips import Clip, Timed
from draftline.frontends.bench.figures import percentile, summarise
from draftline.frontends.bench.junit import write_junit
from draftline.frontends.bench.replay import Log
from draftline.frontends.bench.report import print_table, to_dict
from draftline.frontends.bench.resources import Usage
from draftline.frontends.bench.runs import Bench
from draftline.frontends.bench.saved import read_saved
from draftline.frontends.bench.tapes import Plan, Track, make_tapes, packets
from draftline.frontends.bench.targets import Result
from draftline.frontends.bench.words import timed_words
from draftline.streaming.errors import OptionError

RATE = 1000
RELEASED = Path(__file__).with_name("released.json")
"""As version 0.1 wrote two scripted runs."""


def spoken(text, start=0):
    """A word a second, each lasting half of it."""
    return [Timed(word, start + i, start + i + 0.5) for i, word in enumerate(text.split())]


def track(text, start=0, flush_at=None, words=()):
    speech = [(word.start, word.end) for word in spoken(text)]
    clip = Clip("clip", np.ones(RATE * max(1, len(speech)), np.int16), RATE, text, words, speech)
    return Track(clip, start, start + clip.duration_s + 2, flush_at)


def partial(at, text):
    return at, Result(False, text)


def final(at, text, start=0):
    return at, Result(True, text, spoken(text, start))


def delays(measures, field):
    return pytest.approx([getattr(word, field) - word.end for word in measures.words])


def test_a_word_is_shown_when_first_right_and_settled_when_last_changed():
    results = [
        partial(0.7, "red"),
        partial(1.8, "red fax"),
        partial(2.6, "read fox runs"),
        partial(3.0, "Red fox, runs"),
        final(3.4, "Red fox runs."),
    ]
    measures = analyse(Log([track("red fox runs")], results))
    assert delays(measures, "shown") == [0.2, 1.1, 0.1]
    assert delays(measures, "settled") == [2.5, 1.1, 0.1]
    assert delays(measures, "final") == [2.9, 1.9, 0.9]
    assert measures.after_pause == pytest.approx([0.9])
    assert (measures.revised_words, measures.final_words) == (3, 3)
    assert (measures.partial_edits, measures.partial_length) == (2, 9)
    assert (measures.final_errors.total, measures.failures) == (0, [])


def test_a_word_that_only_the_final_gets_right_appears_with_it():
    results = [partial(1.6, "red fox"), partial(1.9, "red box"), final(2.5, "red fox")]
    measures = analyse(Log([track("red fox")], results))
    assert delays(measures, "shown") == [1.1, 0.1]
    assert delays(measures, "settled") == [1.1, 1.0]
    assert measures.revised_words == 2


def test_a_repeated_word_is_not_credited_to_its_earlier_twin():
    results = [partial(0.6, "the"), partial(2.7, "the dog the"), final(4.0, "the dog the cat")]
    assert delays(analyse(Log([track("the dog the cat")], results)), "shown") == [0.1, 1.2, 0.2, 0.5]


def test_a_guess_before_the_word_was_spoken_does_not_count():
    results = [partial(1.0, "yes"), partial(1.5, ""), final(6.0, "yes", 5)]
    measures = analyse(Log([track("yes", 5)], results))
    assert delays(measures, "shown") == [0.5]
    assert measures.revised_words == 1


def test_a_final_may_freeze_only_the_start_of_a_partial():
    results = [
        partial(2.6, "red fox runs"),
        final(2.8, "red fox"),
        partial(2.9, "runs"),
        final(3.5, "runs", 2),
    ]
    measures = analyse(Log([track("red fox runs")], results))
    assert delays(measures, "settled") == [2.1, 1.1, 0.1]
    assert (measures.revised_words, measures.partial_edits) == (0, 0)
    assert measures.after_pause == pytest.approx([1.0])


def test_reference_times_replace_the_recognizers_and_wrong_words_have_none():
    words = [Timed("Red", 0, 0.3), Timed("fox", 1, 1.2), Timed("runs", 2, 2.4)]
    log = Log([track("red fox runs", 10, words=words)], [final(13.0, "red box runs", 10)])
    assert delays(analyse(log), "shown") == [2.7, 0.6]
    run = summarise([log], Usage())
    assert run.word_times == "reference"
    assert run.scalars["error"] == pytest.approx(100 / 3)


def test_each_final_belongs_to_the_recording_it_spells_however_late_it_is():
    tape = [track("red fox"), track("blue bird", 4, flush_at=5.7)]
    measures = analyse(Log(tape, [final(5.9, "red fox"), final(6.0, "blue bird", 4)]))
    assert measures.after_pause == pytest.approx([4.4])
    assert measures.after_flush == pytest.approx([0.3])


def test_partials_are_scored_from_where_their_segment_begins():
    tape = [track("red fox runs far"), track("blue bird sings", 6)]
    results = [final(4.0, "red"), partial(7.6, "blue word"), final(9.0, "blue bird sings", 6)]
    measures = analyse(Log(tape, results))
    assert (measures.partial_edits, measures.partial_length) == (1, 2)


def test_a_final_without_word_times_still_answers_its_speech():
    measures = analyse(Log([track("red fox")], [(2.0, Result(True, "red fox"))]))
    assert (measures.words, measures.after_pause, measures.failures) == ([], [0.5], [])


@pytest.mark.parametrize("results", [[], [partial(1.0, "a")], [final(7.0, "")], [final(2.0, "a b")]])
def test_a_missing_final_is_a_failure_and_an_endless_delay(results, capsys):
    run = summarise([Log([track("a b c d e f g")], results)], Usage())
    assert run.delays["final"] == [math.inf]
    assert "no final came" in misses(run, {})[0]
    bench = Bench([], Plan(), {}, runs=[run], complete=True)
    written = json.loads(json.dumps(to_dict(bench), allow_nan=False))
    assert written["runs"][0]["final"] == {"p50": None, "p95": None, "p99": None, "samples": 1, "missing": 1}
    assert not written["passed"]
    print_table(bench)
    assert "never" in capsys.readouterr().out


def test_a_recording_without_speech_needs_no_final():
    assert analyse(Log([track("")])).failures == []


def test_tokens_and_characters_time_their_words():
    tokens = [Timed("▁HE", 0, 1), Timed("LLO", 1, 2), Timed("▁ALL", 3, 4)]
    assert timed_words("hello all", tokens) == [Timed("hello", 0, 2), Timed("all", 3, 4)]
    assert [word.end for word in timed_words("你好，世界", [Timed("你好", 0, 1), Timed("世界", 1, 2)])] == [
        1,
        1,
        2,
        2,
    ]


def test_percentiles_are_by_nearest_rank():
    assert [percentile(range(1, 201), rank) for rank in (50, 95, 99)] == [100, 190, 198]
    assert [percentile([1, 2, 3], rank) for rank in (50, 95)] == [2, 3]
    assert percentile([], 50) is None


@pytest.mark.parametrize(("slowness", "growth"), [(1.0, 0), (1.1, 2000)])
def test_lag_grows_only_where_results_fall_behind(slowness, growth):
    words = [f"w{letter}" for letter in "abcdefghijklmnopqrstuvwxyzäöüé"]
    results = [final(slowness * (i + 0.5) + 3, word, i) for i, word in enumerate(words)]
    run = summarise([Log([track(" ".join(words))], results)], Usage())
    assert run.scalars["lag_growth"] == pytest.approx(growth, abs=1)


def test_budgets_hold_figures_pooled_over_streams():
    logs = [Log([track("yes")], [final(at, "yes")], sent_s=5) for at in (1.0, 1.5)]
    run = summarise(logs, Usage(cpu_s=2, peak_bytes=3e8))
    assert misses(run, {"final.p50": 500, "final.p95": 1000, "cpu": 0.2, "memory": 300}) == []
    for name, limit in {"final.p95": 999, "cpu": 0.19, "memory": 299, "flush.p50": 1e9}.items():
        assert misses(run, {name: limit})[0].startswith(name)


@pytest.mark.parametrize(
    "text", ["final=1", "cpu=10%", "capacity=+10%", "final.p90=1", "cpu", "cpu=fast", "cpu=nan"]
)
def test_a_mistyped_budget_is_refused(text):
    with pytest.raises(OptionError):
        parse_budget(text)


def turns_run(tape, results, endings):
    return summarise([Log(tape, results, endings=endings)], Usage(), turns=True)


def named(name, each):
    return replace(each, clip=replace(each.clip, id=name))


def test_an_ending_belongs_to_the_words_before_it_however_late_it_is():
    tape = [named("whole", track("red fox")), named("cut", track("blue bird sings", 4))]
    results = [final(5.0, "red fox"), final(7.0, "blue", 4), final(7.2, "bird sings", 5)]
    # The last is Deepgram's UtteranceEnd, which repeats a speech_final.
    run = turns_run(tape, results, [(0.1, 0), (5.0, 1), (7.0, 2), (7.3, 3), (8.0, 3)])
    assert run.delays["turn_end"] == pytest.approx([800, 3500])
    assert (run.scalars["cut_off"], run.scalars["turn_end_mean"]) == (50, pytest.approx(2150))
    assert run.worst["cut_off"] == [("cut", 1)]
    assert [name for name, _ in run.worst["turn_end"]] == ["whole", "cut"]


def test_an_ending_before_the_speech_is_over_is_a_cut_off_and_no_delay():
    run = turns_run([track("red fox")], [final(0.9, "red")], [(0.9, 1)])
    assert (run.scalars["cut_off"], run.delays["turn_end"]) == (100, [])
    assert run.worst["error"] == [("clip", 50)]


def test_a_turn_that_runs_into_the_next_was_never_ended():
    run = turns_run([track("yes"), track("no", 3)], [final(1.0, "yes"), final(4.0, "no", 3)], [(4.0, 2)])
    assert run.delays["turn_end"] == [500, math.inf]
    assert run.failures == ["stream 1: clip: its turn was never ended"]


def answers(count, delay=0.5, name="clip"):
    log = Log([named(name, track("yes"))], [final(0.5 + delay, "yes")], endings=[(0.5 + delay, 1)])
    return summarise([log] * count, Usage(), turns=True)


@pytest.mark.parametrize(("figure", "needed"), [("final.p95", 20), ("turn_end.p99", 100), ("cut_off", 20)])
def test_a_budget_on_rare_events_needs_enough_samples(figure, needed):
    few, enough = (
        Bench([], Plan(), {figure: 900}, runs=[answers(count)], complete=True)
        for count in (needed - 1, needed)
    )
    assert f"{figure} needs {needed} samples" in few.problems[0]
    assert enough.problems == []


@pytest.mark.parametrize(("most", "passes"), [(8, False), (32, True)])
def test_a_search_needs_enough_samples_only_at_the_count_that_it_finds(most, passes):
    runs = [answers(1), answers(most)]
    for run in runs:
        run.scalars["lag_growth"] = 0
    bench = Bench([], Plan(), {"final.p95": 900}, most, runs=runs, complete=True)
    assert (bench.capacity, not bench.problems) == (most, passes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_released_result_is_compared_and_sets_a_budget(tmp_path, capsys, encoding):
    (tmp_path / "old.json").write_text(RELEASED.read_text("utf-8"), encoding)
    saved = read_saved(tmp_path / "old.json")
    assert (saved.figure(2, "final.p50"), saved.figure(2, "turn_end.p50")) == (500, None)
    assert saved.figure(1, "final.p50") == math.inf
    bench = Bench([], Plan(seconds=9), {}, runs=[answers(2, 0.6)], complete=True, saved=saved)
    assert replace(bench, rises={"final.p50": 21}).problems == []
    assert "is 600, over its budget of 595" in replace(bench, rises={"final.p50": 19}).problems[0]
    assert to_dict(bench)["runs"][0]["compared"]["final.p50"] == {"then": 500, "now": 600}
    print_table(bench)
    out = capsys.readouterr().out
    assert ["final.p50", "2", "500", "600", "+20%"] in map(str.split, out.splitlines())
    assert "seconds was 30.0, not 9" in out and "turns was" not in out
    for counts, figures in ([3], []), ([2], ["cut_off"]), ([1], ["final.p50"]):
        with pytest.raises(OptionError, match="has no"):
            saved.require(counts, figures)


def test_junit_has_a_test_for_each_check_and_names_stay_text(tmp_path, capsys):
    budgets = {"final.p50": 400, "error": 1}
    bench = Bench([], Plan(), budgets, runs=[answers(1, name="<a>\x1b[2J\uffff")], complete=True)
    write_junit(bench, tmp_path / "junit.xml")
    (suite,) = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    (failed,) = (case for case in suite if len(case))
    assert failed.get("name") == "final.p50 at 1 stream"
    assert "<a>" in failed.findtext("failure")
    print_table(bench)
    assert "<a>\\x1b" in capsys.readouterr().out


@settings(derandomize=True)
@given(st.integers(0, 300), st.integers(1, 40))
def test_the_search_finds_the_capacity_in_few_runs(capacity, streams):
    passed = {}
    while streams:
        assert streams not in passed
        passed[streams] = streams <= capacity
        streams = next_count(passed, 200)
    assert min(capacity, 200) / 1.1 <= highest_passing(passed) <= min(capacity, 200)
    assert len(passed) <= 12


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.floats(0.01, 0.7), st.booleans())
def test_packets_keep_to_the_clock_and_lose_no_speech(lengths, packet_s, can_flush):
    clips = [lambda n=n: track("word " * n).clip for n in lengths]
    for tape in make_tapes(clips, 2, Plan(seconds=25, flushes=can_flush)):
        audio, flushes = np.empty(0), []
        for due, packet in packets(tape, packet_s):
            if packet is None:
                flushes.append(due)
            else:
                audio = np.append(audio, packet)
            assert due == pytest.approx(len(audio) / RATE)
        assert len(audio) / RATE == pytest.approx(tape[-1].end)
        assert flushes == [each.flush_at for each in tape if each.flush_at]
        assert flushes and (can_flush or flushes == [tape[-1].end])
        for each in tape:
            assert audio[round(each.start * RATE) : round(each.speech_end * RATE)].all()
