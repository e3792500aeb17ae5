"""Which family a model belongs to. Each is imported only when it is wanted."""

from importlib.util import find_spec
from pathlib import Path

from draftline.streaming.errors import ModelError
from draftline.streaming.models import pairing
from draftline.streaming.models.family import Family
from draftline.streaming.models.hub import model_json
from draftline.streaming.runtime.nn.runtime import Runtime


def load_family(model: str | None, drafter: str | None, language: str | None, runtime: Runtime) -> Family:
    if model is None:
        model = "wenet/wenetspeech" if language == "zh" and drafter is None else pairing.DEFAULT_VERIFIER
    kind = _kind(model)
    if kind == "whisper":
        return pairing.load(model, drafter, language, runtime)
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


def _kind(model: str) -> str:
    path = Path(model).expanduser()
    is_wenet = not (path / "config.json").exists() if path.exists() else model.startswith("wenet/")
    return "wenet" if is_wenet else str(model_json(model, "config.json").get("model_type"))
