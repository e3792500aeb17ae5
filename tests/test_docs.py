"""The docs' programs run, their commands parse, and their links and option table are true."""

import inspect
import re
import shlex
from pathlib import Path

import pytest

from draftline import create_app, transcribe
from draftline.frontends.cli.main import parse
from draftline.streaming.options import OPTION_NAMES

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("[bd]*/README.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [code for name, code in fenced if name in language]


@pytest.mark.parametrize("page", ["README.md", "docs/library.md", "docs/transcripts.md"])
@pytest.mark.slow
def test_the_programs_run(page, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    names = {}
    for program in blocks(ROOT / page, ["python"]):
        exec(program, names)
        assert re.search("quiet morning|Thursday", capsys.readouterr().out)
    assert names


def test_the_commands_parse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("names.txt", "token.txt"):
        Path(name).write_text("Kubernetes")
    script = "\n".join(code for page in PAGES for code in blocks(page, ["sh", ""])).replace("\\\n", " ")
    commands = re.findall(r"^(?:draftline|\./run) (?!test)(.*)", script, re.MULTILINE)
    assert len(commands) > 30
    for command in commands:
        parse(shlex.split(command, comments=True))


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor


def test_the_option_table_has_every_default(recognizer):
    section = (ROOT / "docs/library.md").read_text("utf-8").split("## Options")[1].split("\n## ")[0]
    table = dict(re.findall(r"^\| `(\w+)` \| `([^`]*)`", section, re.MULTILINE))
    assert table == {name: str(recognizer.resolve().get(name)) for name in OPTION_NAMES}


@pytest.mark.parametrize("function", [transcribe, create_app])
def test_a_function_that_imports_the_recognizer_late_shows_its_signature(function):
    assert "recognizer: 'Recognizer" in str(inspect.signature(function))
