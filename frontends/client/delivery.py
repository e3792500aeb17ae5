"""The events that a caller has yet to read. None comes twice, however often the stream is resumed."""

from collections import defaultdict, deque

from draftline.frontends.transcripts.speakers import Spoken
from draftline.frontends.wire.terms import NO_RESUME_POINT
from draftline.streaming.events import Final, Partial, SpeechStart, TurnEnd
from draftline.streaming.text import join_words


class Delivery:
    def __init__(self) -> None:
        self.unread: deque[Spoken] = deque()
        self._held: defaultdict[str | None, list[Spoken]] = defaultdict(list)
        """For each channel: its events from a final that gave no resume point on."""
        self._turns: dict[str | None, TurnEnd] = {}
        """For each channel with an open turn: how that would end now."""

    def add(self, spoken: Spoken) -> bool:
        """Whether it can be read at once."""
        event, held = spoken.event, self._held[spoken.speaker]
        lasts = event.reason not in NO_RESUME_POINT if isinstance(event, Final) else not held
        held.append(spoken)
        if lasts:
            for each in self._held.pop(spoken.speaker):
                self._hand_over(each)
        return lasts

    def resume(self) -> None:
        """The server will give again what is held, and knows of no open turn."""
        self._held.clear()
        self._end_turns()

    def close(self) -> None:
        for held in self._held.values():
            for spoken in held:
                self._hand_over(spoken)
        self._end_turns()

    def _end_turns(self) -> None:
        self.unread.extend(Spoken(end, channel) for channel, end in self._turns.items())
        self._turns.clear()

    def _hand_over(self, spoken: Spoken) -> None:
        event, channel = spoken
        match event:
            case Partial():
                self._withdraw_partial(channel)
            case SpeechStart():
                self._turns[channel] = TurnEnd(event.audio_end, "")
            case Final() if turn := self._turns.get(channel):
                text = join_words(filter(None, [turn.text, event.text]))
                self._turns[channel] = TurnEnd(max(turn.audio_end, event.end), text)
            case TurnEnd():
                self._turns.pop(channel, None)
        self.unread.append(spoken)

    def _withdraw_partial(self, channel: str | None) -> None:
        for back, unread in enumerate(reversed(self.unread), 1):
            if unread.speaker == channel:
                if isinstance(unread.event, Partial):
                    del self.unread[-back]
                return
