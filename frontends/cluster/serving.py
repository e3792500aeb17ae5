"""`draftline serve --ray`: deploy, wait for a signal, drain, and leave the cluster as it was."""

import argparse
import logging
import signal
import time
from contextlib import ExitStack, suppress

from draftline.frontends.cluster.connection import ClusterError, connected
from draftline.frontends.cluster.flags import LOCAL, Replicas
from draftline.frontends.cluster.model import Model
from draftline.frontends.console.terminal import on_signals, report
from draftline.frontends.server.host import listen
from draftline.frontends.server.settings import Settings

APPLICATION = "draftline"


def serve_on_ray(args: argparse.Namespace, settings: Settings) -> int:
    model, port = Model.from_flags(args), settings.port
    if args.ray == LOCAL or not port:
        # Serve's proxy would share a port with another proxy in silence, and cannot choose a free one.
        with listen(settings) as listener:
            port = listener.getsockname()[1]
    with (
        connected(args.ray, model, args.replicas) as replicas,
        on_signals(signal.default_int_handler, signal.SIGTERM),
        ExitStack() as undo,
    ):
        _deploy(args, model, settings, port, replicas, undo)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(60)
    return 0


def _deploy(
    args: argparse.Namespace, model: Model, settings: Settings, port: int, replicas: Replicas, undo: ExitStack
) -> None:
    from ray import serve

    from draftline.frontends.cluster import application, internals

    logging.getLogger("ray.serve").addFilter(lambda record: record.levelno >= logging.ERROR)
    certificate, key = (path and str(path.absolute()) for path in (args.tls_cert, args.tls_key))
    if running := internals.running_proxies():
        if taken := list(serve.status().applications):
            raise ClusterError(f"the cluster already serves {', '.join(taken)}: see `serve shutdown`")
        # Serve would keep them, perhaps open to other machines or without TLS.
        if running != (settings.host, port, certificate):
            raise ClusterError(
                f"Serve already runs at {running[0]} port {running[1]}: "
                "give the same --host, --port and --tls-cert, or see `serve shutdown`"
            )
    trial = application.try_model(model, settings)
    http = {
        "host": settings.host,
        "port": port,
        "ssl_certfile": certificate,
        "ssl_keyfile": key or certificate,
    }
    try:
        if not running:
            undo.callback(serve.shutdown)
            serve.start(
                proxy_location="EveryNode", http_options=http, logging_config={"enable_access_log": False}
            )
        # On its own, `shutdown` would stop the proxies before the last finals had passed through them.
        undo.callback(serve.delete, APPLICATION)
        serve.run(application.bind(model, settings, trial.streams, replicas, args.linger_s), name=APPLICATION)
    except RuntimeError as error:
        raise ClusterError(f"Ray Serve could not start the server: {error}") from error
    url = settings.url(port, tls=bool(certificate))
    report(f"serving {trial.family} at {url} for {trial.streams} streams on each of {replicas} replica(s)")
