"""Which family a model belongs to. Each is imported only when it is wanted."""

from importlib.util import find_spec
from pathlib import Path

from draftline.streaming.errors import ModelError
from draftline.streaming.languages import language_codes, spoken_code
from draftline.streaming.models import pairing
from draftline.streaming.models.family import Family
from draftline.streaming.models.hub import model_json
from draftline.streaming.models.whisper.alone import alone
from draftline.streaming.models.whisper.verifier import Whisper
from draftline.streaming.runtime.nn.runtime import Runtime

NO_DRAFTER = "none"
MULTILINGUAL_MODEL = "openai/whisper-small"
"""Outside English it makes far fewer errors than whisper-base, and one core still keeps up with it live."""


def load_family(
    model: str | None, drafter: str | None, language: str | None, runtime: Runtime, *, translate: bool = False
) -> Family:
    """`language` is as the option of that name."""
    codes = language_codes(language)
    model = model or _default_model(drafter, codes, translate)
    kind = _kind(model)
    if kind == "whisper":
        return _whisper(model, drafter, codes, runtime)
    language = spoken_code(codes[0]) if len(codes) == 1 else None
    if drafter is not None:
        raise ModelError(f"{model} drafts with its own CTC head: a drafter goes only beside Whisper")
    if kind == "wenet":
        from draftline.streaming.models import wenet

        family = wenet.load(model, runtime)
        if language and family.language not in (None, language):
            raise ModelError(f"{model} knows only the language {family.language!r}, not {language!r}")
        return family
    if kind == "granite_speech":
        if find_spec("transformers") is None:
            raise ModelError(
                f"{model} needs the granite extra: in Draftline's folder, pip install '.[granite]'"
            )
        from draftline.streaming.models import granite

        return granite.load(model, language, runtime)
    remedy = "pass it as the drafter" if kind in pairing.DRAFTERS else "use Whisper, WeNet or Granite Speech"
    raise ModelError(f"{model} is a {kind} model: {remedy}")


def _default_model(drafter: str | None, codes: tuple[str, ...], translate: bool) -> str:
    if codes == ("zh",) and drafter is None and not translate:
        return "wenet/wenetspeech"
    undrafted = drafter in (None, NO_DRAFTER) and (translate or set(codes) - {"en"})
    return MULTILINGUAL_MODEL if undrafted else pairing.DEFAULT_VERIFIER


def _whisper(model: str, drafter: str | None, codes: tuple[str, ...], runtime: Runtime) -> Family:
    drafted = "en" if "en" in codes or not codes else codes[0]
    if drafter == NO_DRAFTER or (drafter is None and drafted != "en"):
        family = alone(Whisper(model, runtime))
    else:
        family = pairing.load(model, drafter or pairing.DEFAULT_DRAFTER, drafted, runtime)
    if set(codes) - {"en"} and not family.languages[1:]:
        raise ModelError(f"{model} knows only English: use a multilingual model such as {MULTILINGUAL_MODEL}")
    return family


def _kind(model: str) -> str:
    path = Path(model).expanduser()
    is_wenet = not (path / "config.json").exists() if path.exists() else model.startswith("wenet/")
    return "wenet" if is_wenet else str(model_json(model, "config.json").get("model_type"))
