"""The Transformer encoder layer that wav2vec2 and Whisper share."""

from torch import Tensor

from draftline.streaming.runtime.nn.decoder import FeedForward, Projections
from draftline.streaming.runtime.nn.weights import Weights

# Enough rows to keep the products efficient, and few enough for their activations to stay in cache.
TILE_ROWS = 160


class EncoderLayer:
    """The row-wise stretches before and after a layer's attention."""

    def __init__(
        self,
        weights: Weights,
        name: str,
        attention: Projections,
        feed_forward: FeedForward,
        *,
        pre_norm: bool,
    ) -> None:
        def project(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            x = attention.norm(x) if pre_norm else x
            return attention.query(x), attention.key(x), attention.value(x)

        def finish(x: Tensor, mixed: Tensor) -> Tensor:
            x = x + attention.out(mixed)
            if pre_norm:
                return x + feed_forward(x)
            x = attention.norm(x)
            return feed_forward.norm(x + feed_forward.down(feed_forward.activation(feed_forward.up(x))))

        fuse = weights.runtime.fuse
        self.project = fuse(project, weights.file, f"{name}.project", tile_rows=TILE_ROWS)
        self.finish = fuse(finish, weights.file, f"{name}.finish", tile_rows=TILE_ROWS)


def hugging_face_attention(weights: Weights, prefix: str, norm: str, eps: float = 1e-5) -> Projections:
    parts = (weights.linear(f"{prefix}.{part}_proj") for part in ("q", "k", "v", "out"))
    return Projections(weights.norm(norm, eps), *parts)
