"""A Ray cluster of two nodes on this machine's loopback, for the benchmark and the tests."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from tempfile import NamedTemporaryFile

import psutil

from draftline.frontends.cluster.connection import connected
from draftline.frontends.cluster.flags import LOCAL
from draftline.frontends.cluster.model import Model

DRAFTLINE = (sys.executable, "-m", "draftline")
PATIENCE_S = 120
ISOLATED = (
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && HF_HUB_OFFLINE=1 "$@"', "sh"),
)
"""Runs the command that follows with no network but its own loopback. No process of it outlives it."""


def is_isolated():
    return [name for name, state in psutil.net_if_stats().items() if state.isup] == ["lo"]


@contextmanager
def two_nodes():
    """Gives the head's address. Child processes inherit the cluster's token."""
    if not is_isolated():
        raise RuntimeError("this cluster runs only under ISOLATED")
    with connected(LOCAL, Model({"threads": 1}), None):
        import ray
        from ray._private.node import Node
        from ray._private.parameter import RayParams

        from draftline.frontends.cluster.internals import no_other_accelerators

        address = ray.get_runtime_context().gcs_address
        # `ray start` refuses to add a node to a cluster that is confined to loopback.
        parameters = RayParams(
            gcs_address=address,
            num_cpus=2,
            num_gpus=0,
            resources=no_other_accelerators(),
            object_store_memory=200 * 2**20,
            node_manager_port=0,
            min_worker_port=0,
            max_worker_port=0,
            dashboard_agent_listen_port=0,
            include_log_monitor=False,
        )
        node = Node(parameters, head=False, shutdown_at_exit=False)
        try:
            wait_until(lambda: sum(each["Alive"] for each in ray.nodes()) == 2)
            yield address
        finally:
            node.kill_all_processes(check_alive=False, allow_graceful=True)


@contextmanager
def serving(*flags):
    """Run `draftline serve`, and give its process and address once it is ready."""
    with NamedTemporaryFile("r") as log, open(log.name, "a") as sink:  # noqa: PTH123
        server = subprocess.Popen([*DRAFTLINE, "serve", "--port", "0", *map(str, flags)], stderr=sink)

        def announced():
            log.seek(0)
            said = log.read()
            if server.poll() is not None:
                raise RuntimeError(f"the server did not start:\n{said}")
            return re.search(r"serving .* at http://(\S+)", said)

        try:
            yield server, wait_until(announced)[1]
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(PATIENCE_S)
            server.kill()


def descendants(title=""):
    """Ray puts an actor's class, and the method that it is running, in its process's title."""
    children = {child.pid for child in psutil.Process().children(recursive=True)}
    processes = psutil.process_iter(["cmdline"])
    return [p for p in processes if p.pid in children and title in " ".join(p.info["cmdline"] or ())]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("it did not happen")
        time.sleep(0.05)
    return result
