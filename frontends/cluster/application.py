"""The Serve application: how many replicas there are, and how streams reach them."""

from dataclasses import dataclass, replace
from typing import Any

import ray
from ray import serve

from draftline.frontends.cluster.flags import Replicas
from draftline.frontends.cluster.model import Model
from draftline.frontends.cluster.replica import Replica
from draftline.frontends.server.capacity import measure_capacity
from draftline.frontends.server.settings import Settings
from draftline.streaming.errors import DraftlineError

TARGET_LOAD = 0.6
"""How full autoscaling keeps the replicas. The rest takes arrivals while another one starts."""
SPARE_REQUESTS = 32
"""Beyond a replica's capacity, so that a client gets the server's own refusal and not a place in a queue."""
STOP_MARGIN_S = 10


@dataclass(frozen=True, slots=True)
class Trial:
    family: str
    streams: int


def try_model(model: Model, settings: Settings) -> Trial:
    """Load it once on a node. A mistake then gets its own message, and the autoscaler its capacity."""
    task = ray.remote(max_calls=1, **model.resources)(_try_model)
    result: Trial | DraftlineError = ray.get(task.remote(model, settings.max_streams))
    if isinstance(result, DraftlineError):
        raise result
    return result


def autoscaling(streams: int, replicas: Replicas) -> dict[str, float]:
    return {
        "min_replicas": replicas.least,
        "max_replicas": replicas.most,
        # A stream is one request for as long as it is open.
        "target_ongoing_requests": TARGET_LOAD * streams,
        "metrics_interval_s": 1,
        "look_back_period_s": 3,
        "upscale_delay_s": 2,
        "downscale_delay_s": 300,
    }


def bind(model: Model, settings: Settings, streams: int, replicas: Replicas, linger_s: float) -> Any:
    scaling: dict[str, Any] = {"num_replicas": replicas.least}
    if replicas.least < replicas.most:
        scaling = {"autoscaling_config": autoscaling(streams, replicas)}
    deployment = serve.deployment(
        name="Replica",
        ray_actor_options=model.resources,
        max_ongoing_requests=streams + settings.max_uploads + SPARE_REQUESTS,
        request_router_config={"request_router_class": "draftline.frontends.cluster.router.LeastLoaded"},
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0.5,
        graceful_shutdown_timeout_s=linger_s + settings.drain_s + STOP_MARGIN_S,
        logging_config={"enable_access_log": False},
        **scaling,
    )(serve.ingress()(Replica))
    return deployment.bind(model, replace(settings, max_streams=streams), linger_s)


def _try_model(model: Model, streams: int | None) -> Trial | DraftlineError:
    try:
        recognizer = model.load()
        return Trial(recognizer.family.name, streams or measure_capacity(recognizer))
    except DraftlineError as error:
        return error
