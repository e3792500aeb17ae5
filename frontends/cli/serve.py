"""`draftline serve`: the streaming server."""

import argparse
import gc
import os
import ssl
from pathlib import Path

from draftline.frontends.cluster.flags import add_serving_arguments, wants_ray
from draftline.frontends.console.flags import add_model_arguments, load_recognizer, positive_int
from draftline.frontends.console.terminal import report
from draftline.frontends.server.settings import MIB, Settings
from draftline.frontends.wire.terms import TOKEN_VARIABLE
from draftline.streaming.errors import OptionError
from draftline.streaming.text_files import read_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = Settings()
    network = parser.add_argument_group("network")
    network.add_argument("--host", default=default.host, help="default: %(default)s; others need a token")
    network.add_argument("--port", type=int, default=default.port, help="default: %(default)s; 0 is any free")
    network.add_argument(
        "--token-file",
        type=Path,
        metavar="FILE",
        help=f"the token that clients need (default: ${TOKEN_VARIABLE})",
    )
    network.add_argument("--tls-cert", type=Path, metavar="FILE", help="serve TLS with this PEM chain")
    network.add_argument("--tls-key", type=Path, metavar="FILE", help="its key, if not in the same file")
    network.add_argument(
        "--allow-origin", action="append", default=[], metavar="URL", help="a site whose pages may connect"
    )
    network.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name that a local proxy passes on",
    )
    limits = parser.add_argument_group("limits")
    limits.add_argument(
        "--max-streams",
        type=positive_int,
        metavar="N",
        help="streams at once (default: measured at start-up)",
    )
    for name, what in (
        ("max-connections", "open sockets (default: 100 more than streams and uploads)"),
        ("max-temporary-mib", "all temporary files, in MiB (default: twice --max-upload-mib)"),
    ):
        limits.add_argument(f"--{name}", type=positive_int, metavar="N", help=what)
    for name, kind, value, what in (
        ("max-uploads", positive_int, default.max_uploads, "uploads at once"),
        ("max-upload-mib", positive_int, default.max_upload_bytes // MIB, "an upload's size in MiB"),
        ("max-upload-s", float, default.max_upload_s, "an upload's duration in seconds"),
        ("request-s", float, default.request_s, "close a new connection that has sent no request by then"),
        ("stall-s", float, default.stall_s, "flush when audio is this overdue"),
        ("idle-s", float, default.idle_s, "drop a client that sends nothing for this long"),
        ("drain-s", float, default.drain_s, "the longest wait at shutdown"),
    ):
        limits.add_argument(
            f"--{name}", type=kind, default=value, metavar="N", help=f"{what} (default: {value:g})"
        )
    add_serving_arguments(parser)
    add_model_arguments(parser)


def settings_from(args: argparse.Namespace) -> Settings:
    return Settings(
        host=args.host,
        port=args.port,
        token=_read_token(args.token_file) if args.token_file else os.environ.get(TOKEN_VARIABLE) or None,
        allowed_origins=tuple(origin.rstrip("/").lower() for origin in args.allow_origin),
        allowed_hosts=tuple(name.lower() for name in args.allow_host),
        max_streams=args.max_streams,
        max_uploads=args.max_uploads,
        max_upload_bytes=args.max_upload_mib * MIB,
        max_upload_s=args.max_upload_s,
        max_connections=args.max_connections,
        max_temporary_bytes=args.max_temporary_mib and args.max_temporary_mib * MIB,
        request_s=args.request_s,
        stall_s=args.stall_s,
        idle_s=args.idle_s,
        drain_s=args.drain_s,
    )


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args)
    _check_tls(args.tls_cert, args.tls_key)
    if wants_ray(args):
        from draftline.frontends.cluster.serving import serve_on_ray

        return serve_on_ray(args, settings)
    from draftline.frontends.server.allocator import share_arenas
    from draftline.frontends.server.app import create_app
    from draftline.frontends.server.host import Host, listen

    share_arenas()
    # A port in use should not have to wait for the model.
    with listen(settings) as listener:
        app = create_app(load_recognizer(args), settings)
        # A full collection would otherwise walk all of torch's objects, with every stream waiting.
        gc.freeze()
        url = settings.url(listener.getsockname()[1], tls=bool(args.tls_cert))

        def announce() -> None:
            service = app.state.service
            report(
                f"serving {service.recognizer.family.name} at {url} for {service.streams.capacity} streams"
            )

        Host(app, announce, args.tls_cert, args.tls_key).run([listener])
    return 0


def _read_token(path: Path) -> str:
    lines = [line for _, line in read_lines(path)]
    if len(lines) != 1:
        raise OptionError(f"{path}: expected the token on one line")
    return lines[0]


def _check_tls(certificate: Path | None, key: Path | None) -> None:
    if key and not certificate:
        raise OptionError("--tls-key needs --tls-cert")
    if certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key)
        except OSError as error:
            raise OptionError(f"{certificate}: cannot load the certificate with its key: {error}") from error
