import asyncio

import pytest

from draftline import RemoteStream, ServerError
from tests.server.clients import collect, run
from tests.support import manifest, read_audio


@pytest.fixture(scope="module")
def german():
    return read_audio(min(manifest("languages/de")[:10], key=lambda row: abs(row["seconds"] - 4))["audio"])


async def heard(server, samples, **options):
    async with RemoteStream(server.address, partials=False, **options) as stream:
        await stream.send(samples)
        await stream.end()
        return stream.language, [spoken.event for spoken in await collect(stream)]


def test_streams_side_by_side_each_have_their_own_language(server, german, clips):
    async def talk():
        return await asyncio.gather(
            heard(server, german, language="de-AT"),
            heard(server, german),
            heard(server, german, language="fr,de"),
            heard(server, german, translate=True),
            heard(server, clips["quilter"]),
        )

    expected, finals = zip(*run(talk()), strict=True)
    assert expected == ("de", "en", None, "en", "en")
    assert [each[0].language for each in finals] == ["de", "de", "de", "en", "en"]
    assert finals[0][0].text != finals[3][0].text


def test_the_server_says_what_it_offers(server, small_server):
    many, one = (each.request("GET", "/v1/info").json() for each in (server, small_server))
    assert {"en", "de", "zh"} < set(many["languages"]) and "translate" in many["features"]
    assert one["languages"] == ["zh"] and "translate" not in one["features"]


def test_a_language_that_the_model_lacks_is_refused(small_server):
    with pytest.raises(ServerError, match="recognises 'zh', not 'de'") as refusal:
        run(RemoteStream(small_server.address, language="de").__aenter__())
    assert refusal.value.code == "bad_option"
