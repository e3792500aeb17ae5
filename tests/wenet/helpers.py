"""Drive a WeNet family directly, with no session and so no endpointing."""

from functools import cache

import torch

from draftline.streaming.decoders.draft import Draft
from draftline.streaming.models import wenet
from draftline.streaming.models.family import Chunk
from draftline.streaming.options import Options
from draftline.streaming.runtime.nn.runtime import Runtime
from draftline.streaming.runtime.tasks import ask, run_alone
from draftline.streaming.text import join_words
from tests.support import manifest, read_audio, shared

MODELS = ("trained", "old-conv2d6", "old-unified")


@cache
def family(name="trained", precision="float32"):
    return wenet.load(str(shared(f"wenet-fixture/{name}")), Runtime.choose(precision))


@cache
def utterances():
    return [{**row, "samples": read_audio(row["audio"])} for row in manifest("../wenet-fixture/test")]


def options_for(family, decoder="sasd", **changes):
    return Options(decoder=decoder).updated({**family.decoders[decoder], **changes})


def chunk_ends(drafter, samples, options):
    ends = []
    while options.chunk_frames > 0 and (end := drafter.samples_needed(len(ends) + 1, options)) <= len(
        samples
    ):
        ends.append(end)
    return ends


def encode(drafter, samples, options):
    """A task that gives each chunk's frames, with the samples heard by then."""
    state, start, chunks = drafter.start(options), 0, []
    for end in [*chunk_ends(drafter, samples, options), None]:
        frames = yield from ask(drafter.encode, Chunk(state, samples[start:end], last=end is None))
        chunks.append((frames, samples[:end]))
        start = end
    return chunks


def joined(chunks):
    """The states and log-probabilities of all chunks."""
    return torch.cat([f.states for f, _ in chunks]), torch.cat([f.log_probs for f, _ in chunks])


def search_chunks(search, chunks):
    """A task that gives the search's reading, and the draft."""
    draft = Draft(0, 0.04)
    for frames, heard in chunks[:-1]:
        draft.append(frames)
        yield from search.advance(draft, heard)
    draft.append(chunks[-1][0])
    return (yield from search.finish(draft, chunks[-1][1])), draft


@cache
def encoded_utterances(precision, chunk_frames=16, count=None):
    drafter, options = family("trained", precision).drafter, Options(chunk_frames=chunk_frames)
    return [run_alone(encode(drafter, row["samples"], options)) for row in utterances()[:count]]


def text(spans):
    return join_words(span.text for span in spans)
