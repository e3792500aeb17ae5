"""Looks into a running cluster, and follows a stream through it."""

import asyncio
import ipaddress
from contextlib import suppress

import psutil

from benchmarks.ray_nodes import PATIENCE_S, descendants
from draftline import Final
from draftline.frontends.client.stream import RemoteStream


def controller():
    from ray.serve.context import _get_global_client

    return _get_global_client()


def replicas(state="RUNNING"):
    application = controller().get_serve_details()["applications"].get("draftline", {})
    assert application.get("status") != "DEPLOY_FAILED", application["message"]
    deployments = application.get("deployments", {}).values()
    return [replica for each in deployments for replica in each["replicas"] if replica["state"] == state]


def open_requests(replica):
    import ray

    actor = ray.get_actor(replica["actor_name"], namespace="serve")
    return ray.get(actor.get_num_ongoing_requests.remote())


def loads():
    return sorted(map(open_requests, replicas()))


def addresses_beyond_loopback():
    """Both ends of every socket that the cluster's processes hold."""
    ends = set()
    for process in descendants():
        with suppress(psutil.NoSuchProcess):
            ends |= {end.ip for each in process.net_connections() for end in (each.laddr, each.raddr) if end}
    assert ends
    return {ip for ip in ends if not ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback}


def words(finals):
    return [
        (final.index, final.speaker, word.word, round(word.start, 2))
        for final in finals
        for word in final.words
    ]


def interrupted(address, samples, cut, interrupt, **options):
    """Call `interrupt` in the second segment, after `cut` samples. Gives the finals and reconnects."""

    async def follow():
        stream = RemoteStream(address, reconnect_s=PATIENCE_S, **options)
        async with asyncio.timeout(PATIENCE_S), stream:
            events = []
            await stream.send(samples[:cut])
            async for event, _ in stream:
                events.append(event)
                if event.index > 0 and event.text and not isinstance(event, Final):
                    break
            await asyncio.to_thread(interrupt)
            await stream.send(samples[cut:])
            await stream.end()
            events += [event async for event, _ in stream]
            return [event for event in events if isinstance(event, Final)], stream.reconnects

    return asyncio.run(follow())
