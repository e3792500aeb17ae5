"""Finals with made-up times."""

from draftline import Final, Word, transcribe


def final(texts, start=0.0, step=0.3, index=0, speaker=None, **fields):
    texts = texts.split() if isinstance(texts, str) else texts
    words = tuple(
        Word(t, start + i * step, start + (i + 0.9) * step, 0.5, speaker) for i, t in enumerate(texts)
    )
    return Final(index, words, start, words[-1].end, "pause", 0, speaker=speaker, **fields)


def random_finals(rng, count):
    start = rng.choice([0, 3599, 36_000])
    for index in range(count):
        texts = [
            rng.choice("xxX") * rng.randint(1, 14) + rng.choice(["", "", "", ",", "."])
            for _ in range(rng.randint(1, 45))
        ]
        segment = final(texts, start, rng.uniform(0.1, 0.9), index)
        start = segment.end + rng.choice([0, 0.2, 3, 8])
        yield segment


def written(form, events, **style):
    return transcribe(events).render(form, **style)
