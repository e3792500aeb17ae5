"""The searches' tuned constants. A family may supply its own, and `--sweep ssd.window_s=4,6` tries others."""

from typing import Annotated

from msgspec import Meta, Struct

Nats = Annotated[float, Meta(ge=0, le=1000)]
Seconds = Annotated[float, Meta(gt=0, le=120)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=256)]


class AlignmentTuning(Struct, frozen=True, kw_only=True):
    softness_nats: Annotated[float, Meta(gt=0, le=1000)] = 3.0
    """CTC is as sure of its mistakes as of the rest, so regret beyond this grows only by its logarithm."""
    wildcard_on_sound_nats_per_s: Nats = 7.5
    """What it costs to stand text that the drafter cannot spell in the place of the draft's letters."""
    wildcard_on_blank_nats_per_s: Nats = 1.0
    unheard_wildcard_nats: Nats = 30.0
    """What such text costs where it does not begin on a draft token of its own."""


class SsdTuning(Struct, frozen=True, kw_only=True):
    candidate_margin_nats: Nats = 5.0
    """Tokens this far below the verifier's favourite are not worth aligning."""
    candidates: Count = 5
    beam_margin_nats: Nats = 2.5
    """Hypotheses this far behind are dropped, so the beam opens only where there is doubt."""
    merge_tokens: Count = 4
    """Hypotheses that end in the same tokens have the same future, near enough."""
    guess_tokens: Count = 10
    """Every guessed token costs a row of the output layer."""
    runner_up_guess_tokens: Count = 2
    """A runner-up seldom lives long."""
    repeat_penalty_nats: Nats = 1.0
    """Each time round a loop that the draft does not support costs this much more."""
    progress_nats: Nats = 0.3
    """For each draft token passed, so that a corrected word stands in place of the draft's, not before it."""

    trust_entropy_nats: Annotated[float, Meta(gt=0, le=1000)] = 0.25
    """Trust in the draft falls by a factor of e for each so much of its tokens' mean entropy."""
    trust_floor: Share = 0.15
    trust_window_s: Seconds = 2.0
    numeral_doubt_nats: Nats = 6.0
    """How much worse than the draft a numeral's spoken form may fit, for each doubtful word in its place."""
    run_on_words: Count = 20
    """A final with this many words between two marks is read again, after an example with marks."""
    held_trust: Nats = 3.0
    """Trust in the frames of a word that `hold_confidence` holds. The rest then have a trust of 1."""


class SasdTuning(Struct, frozen=True, kw_only=True):
    beam_margin_nats: Nats = 5.0
    """A hypothesis this far behind the best is not worth the verifier's time."""
    memory: Count = 3
    """Hypotheses that end in this many equal choices go on alike, so only the best of them is kept."""
    ctc_margin_nats: Nats = 8.0
    """A token this much less likely than the best does not sound like what was said."""
    proposals: Count = 12
    """How many of the verifier's likeliest tokens are tried at each step of a word."""
    styled_words: Count = 8
    """How many words one pass reads ahead for their case and punctuation."""


class HotwordTuning(Struct, frozen=True, kw_only=True):
    prompt_likeness: Share = 0.8
    """The verifier is told of the hotwords whose letters are this like some words of the draft."""
    prompted: Count = 10
    likeness: Share = 0.7
    """Words that sound this like a hotword may be a near miss of it."""
    margin_nats: Nats = 2.5
    """The hotword takes their place if it fits the drafter's frames no worse than by this."""
    sure_confidence: Annotated[float, Meta(gt=0, le=1)] = 0.6
    """Below this, words are in doubt, and wholly so at 0."""
    doubt_nats: Nats = 8.0
    """How much wider the margin is for words that are wholly in doubt."""
    hint_likeness: Share = 0.9
    """Words in doubt that sound this like a hint need no other evidence."""


class PartialTuning(Struct, frozen=True, kw_only=True):
    edge_s: Seconds = 0.2
    """A word this near the end of a partial's audio may be cut short, and stays draft."""
    stable_s: Seconds = 1.0
    """A corrected word that had this much audio after it is not searched again until the final."""
    window_s: Seconds = 6.0
    """A correction encodes its audio again, so it listens to about this much at most."""


class UndraftedTuning(Struct, frozen=True, kw_only=True):
    beam_margin_nats: Nats = 3.5
    """Hypotheses this far behind are dropped, so the beam opens only where there is doubt."""
    nbest_margin_nats: Nats = 15.0
    merge_tokens: Count = 1
    """Hypotheses that end in the same tokens have the same future, near enough."""
    missed_s: Seconds = 1.0
    """So much voice with no word in it is read again, by itself."""
    missed_confidence: Share = 0.5
    """What that gives is kept if its words are this sure."""
    no_speech: Share = 0.6
    """Neither that nor a partial is believed where the verifier is this sure that it heard no speech."""
    edge_s: Seconds = 0.2
    """A word this near the end of a partial's audio may be cut short, and stays draft."""
    window_s: Seconds = 6.0
    """A partial encodes its audio again, so it listens to this much at most."""


class DetectionTuning(Struct, frozen=True, kw_only=True):
    home_nats: Nats = 2.5
    """How much likelier a language must sound to leave English, or the drafter's language, or to return."""
    further_nats: Nats = 4.0
    """The same for a new language in a stream that has left it: the verifier confuses foreign ones most."""
    change_nats: Nats = 2.0
    """A segment ends at a breath if each side sounds this much less like the other's language."""
    phrase_s: Seconds = 0.8
    """The least voice on each side."""
    enough_s: Seconds = 1.5
    """Less voice than this counts for less."""
    forgetting: Share = 0.6
    """How much of the stream's past one sentence replaces."""
    foreign_confidence: Annotated[float, Meta(ge=0, lt=1)] = 0.6
    """A draft less sure than this speaks against the drafter's language, and a surer one for it."""
    draft_nats: Nats = 3.0
    """The most that it can count."""
