"""What an operator chooses, and the limits that every client meets."""

import re
from dataclasses import dataclass, field

from draftline.frontends.wire.terms import DEFAULT_PORT, TOKEN_VARIABLE, is_loopback
from draftline.streaming.errors import OptionError

MIB = 2**20


@dataclass(frozen=True, slots=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    token: str | None = field(default=None, repr=False)
    allowed_origins: tuple[str, ...] = ()
    """Other sites whose pages may connect, such as https://app.example.com."""
    allowed_hosts: tuple[str, ...] = ()
    """Names besides loopback's under which a server without a token answers."""

    max_streams: int | None = None
    """Channels recognised at once. None measures the model on this machine at start-up."""
    max_uploads: int = 8
    max_connections: int | None = field(default=None, kw_only=True)
    """Open sockets. None allows 100 more than streams and uploads need."""

    request_s: float = field(default=10.0, kw_only=True)
    """How long a new connection may take over its TLS handshake and its request's head."""
    stall_s: float = 1.5
    """How overdue audio must be before the open segment is flushed."""
    idle_s: float = 60.0
    """How long a client may send nothing, or read nothing."""
    drain_s: float = 20.0
    """How long a shutdown waits for pending finals and uploads."""

    max_message_bytes: int = 64 * MIB
    """WeNet's clients may send a whole recording as one message."""
    max_upload_bytes: int = 2048 * MIB
    """An upload's size, and how far ahead of recognition a stream is read."""
    max_temporary_bytes: int | None = field(default=None, kw_only=True)
    """All temporary files together. None is twice `max_upload_bytes`."""
    max_upload_s: float = 12 * 3600.0
    backpressure: bool = True
    """False behind a host that buffers all that we leave unread. A stream too far ahead then fails."""

    def __post_init__(self) -> None:
        if not self.token and not is_loopback(self.host):
            raise OptionError(
                f"other machines can reach {self.host or 'every interface'}, so the server needs a token: "
                f"set {TOKEN_VARIABLE} or give --token-file"
            )
        if self.token and not (self.token.isascii() and self.token.isprintable() and " " not in self.token):
            raise OptionError("the token goes in HTTP headers, so it must be ASCII without spaces")
        if self.port not in range(65536):
            raise OptionError(f"the port must be from 0 to 65535, not {self.port}")
        for name in ("request_s", "stall_s", "idle_s", "drain_s", "max_upload_s"):
            if not getattr(self, name) > 0:
                raise OptionError(f"{name} must be above 0, not {getattr(self, name)}")
        if self.temporary_bytes < self.max_upload_bytes:
            raise OptionError("temporary files need room for one upload: lower --max-upload-mib as well")
        for origin in self.allowed_origins:
            if not re.fullmatch(r"[a-z][a-z+.-]*://[^/*\s]+", origin):
                raise OptionError(
                    f"an origin is a scheme and a host, as in https://app.example.com, not {origin}"
                )
        for name in self.allowed_hosts:
            if re.search(r"[/*]|^[^:]*:\d+$", name):
                raise OptionError(f"an allowed host is one name, with no scheme or port, not {name}")

    @property
    def temporary_bytes(self) -> int:
        return self.max_temporary_bytes or 2 * self.max_upload_bytes

    def url(self, port: int, *, tls: bool) -> str:
        name = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if tls else 'http'}://{name}:{port}"
