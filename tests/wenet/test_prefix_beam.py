import itertools
from collections import defaultdict

import numpy as np
import pytest

from draftline.streaming.decoders.hotwords.trie import PhraseTrie
from draftline.streaming.decoders.rescore.prefix_beam import PrefixBeam


@pytest.mark.parametrize("seed", range(10))
def test_an_unpruned_beam_sums_every_path_even_after_a_cut(seed):
    probs = np.random.default_rng(seed).dirichlet(np.ones(3), 5)
    expected = defaultdict(float)
    for path in itertools.product(range(3), repeat=5):
        expected[tuple(label for label, _ in itertools.groupby(path) if label)] += probs[
            range(5), path
        ].prod()

    beam = PrefixBeam(0, 100, PhraseTrie([], 0))
    longer = np.log(np.concatenate([probs, probs]))
    for frames in (seed % 6, 8, 10, 5):
        beam.advance(longer[:frames])
    assert {labels: np.exp(prefix.either) for labels, prefix in beam.prefixes.items()} == pytest.approx(
        expected
    )
