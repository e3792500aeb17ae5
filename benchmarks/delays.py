"""Word and final delays of one stream in real time, by `draftline bench` in process.

Each manifest takes --seconds, and a few more to load the model.
"""

import common

from draftline.frontends.evaluation.manifests import set_name

DELAYS = {
    "word_shown": "word shown",
    "word_settled": "word last changed",
    "final": "final after speech",
    "flush": "final after flush",
}
FIGURES = {"revisions": "revised per word", "partial_error": "partials' WER %", "error": "WER %"}


def measure(manifest, args):
    # Without flushes, every recording but the last gives a final after speech.
    flags = ("--seconds", args.seconds, "--threads", args.threads, "--no-flush")
    (run,) = common.bench(manifest, *flags)["runs"]
    delays = (common.spread(run[name]) for name in DELAYS)
    return [set_name(manifest), run["word_times"], *delays, *map(run.get, FIGURES), len(run["failures"])]


def main():
    parser = common.arguments(__doc__, threads=2, peer=False)
    parser.add_argument("--seconds", type=float, default=65, help="from each manifest (default: %(default)s)")
    args = parser.parse_args()
    common.print_table(
        f"One stream, threads: {args.threads}. Delays: p50 / p95 ms (samples).",
        ["Speech", "word times", *DELAYS.values(), *FIGURES.values(), "failures"],
        (measure(manifest, args) for manifest in args.manifests),
    )


if __name__ == "__main__":
    main()
