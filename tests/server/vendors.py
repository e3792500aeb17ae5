"""The vendors' own clients, pointed at a test's server and nowhere else."""

from urllib.parse import urlsplit

import openai
from deepgram import DeepgramClient, DeepgramClientEnvironment


def deepgram_client(server, key="unused"):
    http, ws = server.http, f"ws://{server.address}"
    environment = DeepgramClientEnvironment(base=http, production=ws, agent=ws, agent_rest=http)
    client = DeepgramClient(api_key=key, environment=environment)
    in_use = client._client_wrapper.get_environment()
    assert {urlsplit(url).hostname for url in (in_use.base, in_use.production)} == {"127.0.0.1"}
    return client


def openai_client(server, key="unused"):
    client = openai.OpenAI(base_url=f"{server.http}/v1", api_key=key, max_retries=0)
    assert client.base_url.host == "127.0.0.1" and client.websocket_base_url is None
    return client


def checked(message):
    """The SDKs build their messages without validating them."""
    return type(message).model_validate(message.model_dump())
