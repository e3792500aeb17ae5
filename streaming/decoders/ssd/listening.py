"""A speculative search over one stretch of audio and its draft."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from draftline.streaming.decoders.alignment import Aligner
from draftline.streaming.decoders.draft import Draft, DraftToken
from draftline.streaming.decoders.hotwords.prompting import likely_phrases
from draftline.streaming.decoders.hotwords.trie import phrase_trie
from draftline.streaming.decoders.lattice import new_aligner
from draftline.streaming.decoders.ssd.holding import Holding
from draftline.streaming.decoders.ssd.hypothesis import Hypothesis
from draftline.streaming.decoders.ssd.speculation import Speculation
from draftline.streaming.languages import Language
from draftline.streaming.models.family import Audio, Family, Samples
from draftline.streaming.options import Options
from draftline.streaming.runtime.tasks import Task, ask
from draftline.streaming.tuning import SsdTuning


def holding_of(draft: Draft, family: Family, options: Options, language: Language) -> Holding | None:
    holds = options.decoder == "ssd" and (options.hold_confidence < 1 or family.abilities.drafts_numbers)
    return Holding(draft, family.bridge, options, language) if holds else None


def listen(
    draft: Draft,
    samples: Samples,
    family: Family,
    options: Options,
    language: Language,
    holding: Holding | None,
    *,
    timed: bool = False,
    primer: Sequence[str] = (),
) -> Task[Speculation]:
    """`primer` follows the hotwords in the verifier's prompt."""
    bridge = family.bridge
    likely = likely_phrases(options, draft, bridge) if family.abilities.takes_prompt else ()
    audio = Audio(samples, draft.states, draft.heard, (*likely, *primer), language.code, timed=timed)
    context = yield from ask(family.verifier.listen, audio)
    # The draft may be too poor to say how much was said.
    by_time = math.ceil(language.tokens_per_s * len(draft) * draft.frame_s)
    by_draft = 2 * len(bridge.tokens([token.label for token in draft.tokens], ()))
    limit = min(max(by_time, by_draft) + 4, family.verifier.max_tokens)
    trust = holding.trust() if holding else _trust(draft, options.ssd)
    aligner = new_aligner(draft, bridge, options.alignment, trust)
    return Speculation(family, options, draft, aligner, phrase_trie(bridge, options), context, limit)


def passes_gate(entropy: NDArray[np.float32], options: Options) -> bool:
    return options.gate_entropy > 0 and float(entropy.max()) <= options.gate_entropy


def _trust(draft: Draft, tuning: SsdTuning) -> NDArray[np.float32]:
    """How far to believe each frame: less where the drafter has been unsure of its tokens nearby."""
    doubt, count = np.zeros(len(draft)), np.zeros(len(draft))
    for token in draft.tokens:
        doubt[token.start], count[token.start] = token.entropy, 1
    reach = max(1, round(tuning.trust_window_s / draft.frame_s))
    window = np.hanning(2 * reach + 1)
    nearby_doubt, nearby = (np.convolve(x, window)[reach:-reach] for x in (doubt, count))
    entropy = (nearby_doubt + 1.0) / (nearby + 2)
    return np.maximum(np.exp(-entropy / tuning.trust_entropy_nats), tuning.trust_floor).astype(np.float32)


def timed_tokens(hypothesis: Hypothesis, aligner: Aligner) -> list[DraftToken]:
    """Each token's frames, with a confidence that both networks have a say in."""
    timed = aligner.time(hypothesis.tokens, hypothesis.place)
    return [
        token._replace(
            confidence=(math.exp(log_prob) + token.confidence) / 2 if token.end > token.start else 1.0
        )
        for token, log_prob in zip(timed, hypothesis.log_probs, strict=True)
    ]
