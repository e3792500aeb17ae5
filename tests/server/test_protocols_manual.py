import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("section", ["Deepgram", "OpenAI"])
def test_the_examples(server, capsys, monkeypatch, section):
    page = (ROOT / "docs/protocols.md").read_text("utf-8").split(f"\n## {section}\n")[1].split("\n## ")[0]
    examples, names = re.findall("```python\n(.*?)```", page, re.DOTALL), {}
    assert len(examples) == 2
    assert set(re.findall(r"://([^/\"]*)", "".join(examples))) == {"127.0.0.1:10086"}
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for example in examples:
        exec(example.replace("127.0.0.1:10086", server.address), names)
        assert "meeting to Thursday" in capsys.readouterr().out
