"""The flags that put a command on Ray."""

import argparse
from dataclasses import dataclass
from importlib.util import find_spec

from draftline.frontends.console.flags import positive_int
from draftline.streaming.errors import OptionError

LOCAL = "local"
LINGER_S = 3600


@dataclass(frozen=True, slots=True)
class Replicas:
    least: int
    most: int

    def __str__(self) -> str:
        return f"{self.least}-{self.most}" if self.least < self.most else str(self.most)


def add_ray_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("cluster")
    group.add_argument(
        "--ray", metavar="local|ADDRESS", help="start Ray here, or use the cluster at HOST:PORT"
    )
    group.add_argument(
        "--replicas",
        type=replica_range,
        metavar="N|MIN-MAX",
        help="copies of the model (default: up to what fits); each has one thread unless --threads is given",
    )
    return group


def add_serving_arguments(parser: argparse.ArgumentParser) -> None:
    add_ray_arguments(parser).add_argument(
        "--linger-s",
        type=positive_int,
        default=LINGER_S,
        metavar="N",
        help="how long streams may go on in a replica that is being removed (default: %(default)s)",
    )


def wants_ray(args: argparse.Namespace) -> bool:
    if args.ray is None:
        if args.replicas:
            raise OptionError("--replicas needs --ray local or --ray ADDRESS")
        return False
    if not find_spec("ray"):
        raise OptionError("--ray needs the ray extra: in Draftline's folder, pip install '.[ray]'")
    return True


def replica_range(text: str) -> Replicas:
    least, dash, most = text.partition("-")
    replicas = Replicas(positive_int(least), positive_int(most if dash else least))
    if replicas.least > replicas.most:
        raise argparse.ArgumentTypeError(f"expected the smaller number first, not {text!r}")
    return replicas
