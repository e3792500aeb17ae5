"""Joins a Ray cluster, or starts one that talks to nothing but this machine."""

import logging
import os
import secrets
import signal
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from draftline.frontends.cluster.flags import LOCAL, Replicas
from draftline.frontends.cluster.model import Model
from draftline.frontends.console.terminal import on_signals, report
from draftline.frontends.wire.terms import is_loopback
from draftline.streaming.errors import DraftlineError, OptionError

HOME = "USERPROFILE" if os.name == "nt" else "HOME"
LOOPBACK_ENVIRONMENT = {
    # Despite its name it counts on Linux too. Without it, Ray swaps 127.0.0.1 for the address that has a
    # route to 8.8.8.8, and listens on every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # These would have replicas listen on every interface.
    "RAY_SERVE_ENABLE_HA_PROXY": "0",
    "RAY_SERVE_ENABLE_DIRECT_INGRESS": "0",
}
CONNECT_S = 5


class ClusterError(DraftlineError):
    """The cluster cannot be reached, or cannot run the job."""


@contextmanager
def connected(address: str, model: Model, replicas: Replicas | None) -> Iterator[Replicas]:
    """Use the cluster within the block. It gives `replicas`, which default to one up to as many as fit."""
    on_this_machine = address == LOCAL or is_loopback(_reach(address))
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if on_this_machine:
        options["runtime_env"] = {"env_vars": {HOME: str(Path.home())}}
    with _environment(LOOPBACK_ENVIRONMENT if on_this_machine else {}), TemporaryDirectory() as scratch:
        import ray

        from draftline.frontends.cluster import internals

        internals.report_notices(report)
        try:
            # Ray replaces the handler for SIGTERM.
            with on_signals(signal.default_int_handler, signal.SIGTERM):
                if address == LOCAL:
                    _start(Path(scratch), model, replicas, options)
                else:
                    _join(address, options)
            yield _fit(model, replicas)
        finally:
            ray.shutdown()


def _reach(address: str) -> str:
    """The host in `address`. Ray itself would try a wrong address for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host, port = None, None
    if not (host and port):
        raise OptionError(
            f"--ray takes {LOCAL}, or the head's HOST:PORT as in 10.0.0.5:6379, not {address!r}"
        )
    try:
        socket.create_connection((host, port), CONNECT_S).close()
    except OSError as error:
        raise ClusterError(f"cannot reach a Ray cluster at {address}: {error}") from error
    return host


def _join(address: str, options: Mapping[str, Any]) -> None:
    import ray

    try:
        ray.init(address, **options)
    except (ConnectionError, RuntimeError) as error:
        raise ClusterError(f"cannot join {address} (run this on one of its nodes): {error}") from error


def _start(scratch: Path, model: Model, replicas: Replicas | None, options: Mapping[str, Any]) -> None:
    import ray

    from draftline.frontends.cluster import internals

    if not internals.stays_on_loopback():
        raise ClusterError("Ray was imported before it could be confined to loopback")
    # Whoever can reach Ray's ports can run code, and other users of this machine can reach loopback.
    os.environ["RAY_AUTH_MODE"] = "token"
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    # Even with usage reporting off, the head asks three clouds' metadata services where it runs, unless
    # its home folder has a cluster launcher's config. Workers get the real home back, for the models.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    needs = model.resources
    with _environment({HOME: str(scratch)}):
        ray.init(
            LOCAL,
            include_dashboard=False,
            num_cpus=max(os.cpu_count() or 1, needs["num_cpus"] * (replicas.most if replicas else 1)),
            num_gpus=None if needs["num_gpus"] else 0,
            resources=internals.no_other_accelerators(),
            **options,
        )


def _fit(model: Model, replicas: Replicas | None) -> Replicas:
    import ray

    total = ray.cluster_resources()
    needs = {"CPU": model.resources["num_cpus"], "GPU": model.resources["num_gpus"]}
    room = min(int(total.get(name, 0) // need) for name, need in needs.items() if need)
    replicas = replicas or Replicas(1, max(room, 1))
    if room < replicas.least:
        report(
            f"the cluster has room for {room} of {replicas.least} replica(s); the rest wait for more nodes"
        )
    return replicas


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
