from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from draftline import Recognizer
from tests.granite import tiny


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("granite")
    tiny.save(path)
    return path


@pytest.fixture(scope="session")
def reference(folder):
    return tiny.Reference(folder)


@pytest.fixture(scope="session")
def granite(folder):
    return Recognizer.load(folder, precision="float32", threads=1)


@pytest.fixture
def calls(granite):
    """The keyword or first argument of each call to the three networks."""
    family = granite.family
    seen = SimpleNamespace(encoder=[], projector=[], llm=[])

    def watch(module, log):
        return module.register_forward_pre_hook(
            lambda _, args, keywords: log.append(args[0] if args else keywords), with_kwargs=True
        )

    with ExitStack() as hooks:
        hooks.enter_context(watch(family.drafter.encoder, seen.encoder))
        hooks.enter_context(watch(family.verifier.projector, seen.projector))
        hooks.enter_context(watch(family.verifier.llm, seen.llm))
        yield seen
