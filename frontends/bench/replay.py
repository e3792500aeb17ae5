"""Play tapes against an absolute clock, and note when each result arrives."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

from draftline.frontends.bench.clips import Clip
from draftline.frontends.bench.tapes import Plan, Tape, packets
from draftline.frontends.bench.targets import Ending, Link, Result, Target
from draftline.frontends.wire.terms import ServerError
from draftline.streaming.errors import DraftlineError

RAMP_S = 3.0
"""Streams start over this time. Real callers do not all send their packets, or pause, at one instant."""
WARM_UP_S = 4
WARM_UP_TIMEOUT_S = 120


@dataclass(slots=True)
class Log:
    """One stream's history. Times are on its tape's clock, which never waits for the target."""

    tape: Tape
    results: list[tuple[float, Result]] = field(default_factory=list)
    send_delays: list[float] = field(default_factory=list)
    sent_s: float = 0.0
    error: str | None = None
    endings: list[tuple[float, int]] = field(default_factory=list)
    """When the target ended a turn, and how many results it had given by then."""


async def replay(target: Target, tapes: Sequence[Tape], plan: Plan) -> list[Log]:
    ramp_s = min(RAMP_S, plan.seconds / 10)
    plays = (_play(target, tape, plan, ramp_s * number / len(tapes)) for number, tape in enumerate(tapes))
    return await asyncio.gather(*plays)


async def warm_up(target: Target, clip: Clip) -> None:
    """Let the target build what it builds on first use. One that cannot be reached raises here."""

    async def send(link: Link) -> None:
        await link.send(clip.samples[: WARM_UP_S * clip.sample_rate])
        await link.end()

    try:
        async with asyncio.timeout(WARM_UP_TIMEOUT_S), target.open(clip.sample_rate) as link:
            await _exchange(send(link), link, lambda _: None)
    except TimeoutError:
        raise ServerError("unreachable", f"no answer to a short stream in {WARM_UP_TIMEOUT_S} s") from None


async def _play(target: Target, tape: Tape, plan: Plan, wait_s: float) -> Log:
    log, now = Log(tape), asyncio.get_running_loop().time

    async def send(link: Link, origin: float) -> None:
        for due, packet in packets(tape, plan.packet_s):
            await asyncio.sleep(origin + due - now())
            log.send_delays.append(max(0.0, now() - origin - due))
            if packet is not None:
                await link.send(packet)
            elif plan.flushes:
                await link.flush()
            log.sent_s = due
        await link.end()

    def note(result: Result | Ending) -> None:
        if isinstance(result, Ending):
            log.endings.append((now() - origin, len(log.results)))
        else:
            log.results.append((now() - origin, result))

    await asyncio.sleep(wait_s)
    awaited = "open"
    try:
        async with asyncio.timeout(plan.timeout_s) as deadline, target.open(tape[0].clip.sample_rate) as link:
            origin, awaited = now(), "finish"
            deadline.reschedule(origin + tape[-1].end + plan.timeout_s)
            await _exchange(send(link, origin), link, note)
    except TimeoutError:
        log.error = f"the stream did not {awaited} within the timeout of {plan.timeout_s:g} s"
    except DraftlineError as error:
        log.error = str(error)
    return log


async def _exchange(
    sending: Coroutine[Any, Any, None], link: Link, note: Callable[[Result | Ending], None]
) -> None:
    sender = asyncio.create_task(sending)
    try:
        # When a connection breaks, it is the reader that learns why.
        async for result in link.results:
            note(result)
        if not sender.done():
            raise ServerError("unreachable", "the server ended the stream before its audio was over")
        sender.result()
    finally:
        sender.cancel()
        await asyncio.gather(sender, return_exceptions=True)
