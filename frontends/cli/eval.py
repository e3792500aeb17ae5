"""`draftline eval`: error rates and decoder work, for one setting or several."""

import argparse
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from draftline.frontends.console.flags import (
    add_model_arguments,
    comma_separated,
    load_recognizer,
    parse_option,
    positive_int,
    session_options,
    split_assignment,
)
from draftline.frontends.console.results import prepare_files
from draftline.frontends.console.screen import Screen
from draftline.frontends.console.terminal import report
from draftline.frontends.evaluation.manifests import read_manifest, set_name
from draftline.frontends.evaluation.measure import TestSet, measure, pool
from draftline.frontends.evaluation.report import Row, outcome_to_dict, print_table, result_to_dict
from draftline.frontends.evaluation.scoring import choose_metric
from draftline.frontends.evaluation.settings import Setting, Sweep, plan_settings
from draftline.frontends.evaluation.speakers import require_scorer
from draftline.frontends.evaluation.turns import Turn, read_rttm, reference_turns
from draftline.streaming.errors import OptionError
from draftline.streaming.options import DECODERS, Options, reject_unknown

if TYPE_CHECKING:
    from draftline.streaming.recognizer import Recognizer

LONGEST_SEGMENT_S = 120.0
WARM_UP_S = 5.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "manifests", nargs="+", metavar="MANIFEST", help="JSON Lines, data.list or wav.scp, or its folder"
    )
    parser.add_argument("--metric", choices=("wer", "cer"), help="default: cer for Chinese and Japanese")
    parser.add_argument("--limit", type=positive_int, metavar="N", help="only the first N of each set")
    parser.add_argument(
        "--whole-utterances", action="store_true", help="each is one segment, as in WeNet's tables"
    )
    parser.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="[DECODER:]KEY=A,B",
        help="try an option's values; repeat it to try every combination",
    )
    parser.add_argument(
        "--rttm",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="who really spoke, for --diarize",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw error rate against speed")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--details", type=Path, metavar="FILE", help="write each utterance's text and errors")
    parser.add_argument("--overwrite", action="store_true", help="replace the plot and details if they exist")
    add_model_arguments(parser, several_decoders=True)


def run(args: argparse.Namespace) -> int:
    test_sets = [_read_set(path, args) for path in args.manifests]
    rttm = read_rttm(args.rttm)
    sweeps = [_parse_sweep(text) for text in args.sweep]
    reject_unknown(args.decoders or (), DECODERS, "decoder")
    prepare_files(args.details, args.plot, overwrite=args.overwrite)
    if args.plot and len({s.metric for s in test_sets if any(u.text.strip() for u in s.utterances)}) != 1:
        raise OptionError("--plot needs sets of speech that are all scored by words, or all by characters")
    recognizer = load_recognizer(args)
    settings = plan_settings(recognizer, args.decoders or (), sweeps, _common_options(args, recognizer))
    if any(setting.resolved.diarize for setting in settings):
        test_sets = _with_turns(test_sets, rttm)
    elif rttm:
        raise OptionError("--rttm is for scoring speakers: add --diarize")

    rows: list[Row] = []
    pooled: list[Row] = []
    try:
        with Screen() as screen:
            for setting in settings:
                first = len(rows)
                rows.extend(_measure_sets(recognizer, setting, test_sets, screen))
                pooled += [(setting, result) for result in pool([result for _, result in rows[first:]])]
    finally:
        # An interrupted sweep still shows what it has measured.
        if rows:
            _write_results(args, recognizer, rows, pooled)
    problems = [outcome.problem for _, result in rows for outcome in result.outcomes if outcome.problem]
    for problem in dict.fromkeys(problems):
        report(f"{problem} (its missing words count as errors)")
    return 1 if problems else 0


def _read_set(path: str, args: argparse.Namespace) -> TestSet:
    utterances = read_manifest(path)[: args.limit]
    metric = args.metric or choose_metric(utterance.text for utterance in utterances)
    namesakes = [other for other in args.manifests if set_name(other) == set_name(path)]
    return TestSet(path if len(namesakes) > 1 else set_name(path), utterances, metric)


def _with_turns(test_sets: Sequence[TestSet], rttm: Mapping[str, Sequence[Turn]]) -> list[TestSet]:
    utterances = [utterance for each in test_sets for utterance in each.utterances]
    if rttm and not any(reference_turns(replace(utterance, row={}), rttm) for utterance in utterances):
        raise OptionError(
            f"--rttm names {next(iter(rttm))}, but no recording has one of its names as id or file"
        )
    scored = [replace(each, turns=[reference_turns(u, rttm) for u in each.utterances]) for each in test_sets]
    if any(any(each.turns) for each in scored):
        require_scorer()
    return scored


def _parse_sweep(text: str) -> Sweep:
    target, listed = split_assignment(text)
    decoder, _, key = target.rpartition(":")
    if key == "decoder":
        raise OptionError(f"to compare decoders, use --decoder {listed}")
    values = [parse_option(key, value) for value in comma_separated(listed)]
    checked = [Options().updated({key: value, "decoder": decoder or DECODERS[0]}) for value in values]
    return Sweep(key, [options.get(key) for options in checked], decoder or None)


def _common_options(args: argparse.Namespace, recognizer: Recognizer) -> dict[str, Any]:
    partials = {"partials": session_options(args).get("partials", False)}
    if not args.whole_utterances:
        return partials
    longest_s = min(recognizer.family.max_segment_s, LONGEST_SEGMENT_S)
    return {**partials, "endpointing": False, "max_segment_s": longest_s}


def _measure_sets(
    recognizer: Recognizer, setting: Setting, test_sets: Sequence[TestSet], screen: Screen
) -> Iterator[Row]:
    # Parts of a model are built on first use, which must not count against whichever setting comes first.
    first = test_sets[0].utterances[0]
    warm_up = replace(test_sets[0], utterances=[replace(first, end=first.start + WARM_UP_S)], turns=())
    measure(recognizer, warm_up, setting.options)
    for test_set in test_sets:
        show = partial(screen.progress, f"{test_set.name}: {setting.label}")
        show(0.0)
        yield setting, measure(recognizer, test_set, setting.options, show)


def _write_results(
    args: argparse.Namespace, recognizer: Recognizer, rows: Sequence[Row], pooled: Sequence[Row]
) -> None:
    names = list(dict.fromkeys(result.name for _, result in [*rows, *pooled]))
    by_set = sorted([*rows, *pooled], key=lambda row: names.index(row[1].name))
    if args.json:
        results = [result_to_dict(*row) for row in by_set]
        print(
            json.dumps({"model": recognizer.family.name, "threads": recognizer.threads, "results": results})
        )
    else:
        print_table(by_set)
    if args.details:
        lines = (outcome_to_dict(*row, outcome) for row in rows for outcome in row[1].outcomes)
        args.details.write_text(
            "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines), "utf-8"
        )
    speech = [row for row in rows if row[1].errors.length]
    if args.plot and speech:
        from draftline.frontends.evaluation.plot import draw

        sets = ", ".join(dict.fromkeys(result.name for _, result in speech))
        draw(pooled or speech, f"{recognizer.family.name} on {sets}", args.plot)
