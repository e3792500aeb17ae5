"""What a Serve config file imports."""

import argparse
import shlex
from collections.abc import Mapping
from typing import Any

from draftline.frontends.cli import serve
from draftline.streaming.errors import OptionError


def build_ray_app(arguments: Mapping[str, str]) -> Any:
    """`arguments["flags"]` are those of `draftline serve`. The file's `http_options` do the listening."""
    # This is a public name, which must import without the ray extra.
    from draftline.frontends.cluster import application
    from draftline.frontends.cluster.model import Model

    parser = argparse.ArgumentParser(prog="flags", exit_on_error=False)
    serve.add_arguments(parser)
    parser.set_defaults(host=None, port=None)
    args, unknown = parser.parse_known_args(shlex.split(arguments.get("flags", "")))
    if unknown := [*unknown, *arguments.keys() - {"flags"}]:
        raise OptionError(f"unknown in the application's args: {' '.join(unknown)}")
    if any(getattr(args, flag) is not None for flag in ("host", "port", "tls_cert", "tls_key", "ray")):
        raise OptionError(
            "--host, --port, --tls-cert, --tls-key and --ray have no effect here: see http_options"
        )
    if not args.replicas:
        raise OptionError("the application's flags need --replicas")
    # An application cannot see where the proxies listen, so it assumes everywhere, and needs a token.
    args.host, args.port = "", 0
    settings, model = serve.settings_from(args), Model.from_flags(args)
    streams = application.try_model(model, settings).streams
    return application.bind(model, settings, streams, args.replicas, args.linger_s)
