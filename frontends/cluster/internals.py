"""What Ray has no public setting for. This file and `router` are why the extra pins Ray's minor version."""

from collections.abc import Callable
from typing import Any

import ray
from ray._private import ray_constants, worker
from ray._private.accelerators import get_all_accelerator_resource_names

from draftline.frontends.wire.terms import is_loopback


def stays_on_loopback() -> bool:
    """Ray reads this from the environment once, when it is imported."""
    return not ray_constants.ENABLE_RAY_CLUSTER


def no_other_accelerators() -> dict[str, float]:
    """Ray looks for each kind whose count it is not told, and asks a metadata service about TPUs."""
    return {name: 0 for name in get_all_accelerator_resource_names() if name != "GPU"}


def report_notices(report: Callable[[str], object]) -> None:
    """Ray prints that a worker has died on standard output, in the middle of a transcript."""

    def forward(notice: dict[str, Any], ignore_prefix: bool) -> None:
        for line in notice["lines"]:
            # Serve's controller kills itself to end an orderly shutdown.
            if "ServeController.graceful_shutdown" not in line:
                report(f"Ray: {line.partition('. ')[0]}")

    module: Any = worker
    module.print_to_stdstream = forward


def confine_replica() -> None:
    """Serve opens a gRPC port on every interface after a replica's constructor, even on a loopback node."""
    from ray.serve._private import replica

    node: str = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
    if is_loopback(node):
        address = f"[{node}]:0" if ":" in node else f"{node}:0"
        module: Any = replica
        add_port = module.add_port_to_grpc_server
        module.add_port_to_grpc_server = lambda server, _: add_port(server, address)


def when_replica_is_removed(notify: Callable[[], object]) -> None:
    """Serve tells a replica only after its last request has ended, which is too late for an endless one."""
    from ray.serve._private.replica import Replica

    replica: Any = Replica
    shut_down = replica.perform_graceful_shutdown

    async def notify_and_shut_down(self: object) -> None:
        notify()
        await shut_down(self)

    replica.perform_graceful_shutdown = notify_and_shut_down


def running_proxies() -> tuple[str | None, int, str | None] | None:
    """The host, port and certificate of a Serve instance that the cluster already has."""
    from ray.serve.context import _get_global_client

    if client := _get_global_client(raise_if_no_controller_running=False):
        return client.http_config.host, client.http_config.port, client.http_config.ssl_certfile
    return None
