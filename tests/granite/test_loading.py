import json
import shutil
import sys

import pytest
from safetensors.torch import load_file, save_file

from draftline import Recognizer
from draftline.streaming.errors import DraftlineError, ModelError


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


def shard(folder):
    return min(folder.glob("*.safetensors"))


def drop_ctc_head(folder):
    for path in folder.glob("*.safetensors"):
        tensors = {name: x.clone() for name, x in load_file(path).items() if name != "encoder.out.weight"}
        save_file(tensors, path, {"format": "pt"})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: shard(folder).unlink(), "has no model-00001"),
        (lambda folder: shard(folder).write_bytes(shard(folder).read_bytes()[:-100]), "cannot load"),
        (drop_ctc_head, "encoder.out.weight"),
        (lambda folder: (folder / "chat_template.jinja").unlink(), "chat template"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer"),
        (lambda folder: edit_config(folder, lambda c: c.update(has_lora_adapter=True)), "LoRA"),
        (lambda folder: edit_config(folder, lambda c: c["encoder_config"].update(output_dim=42)), "labels"),
    ],
)
def test_an_unusable_folder_is_refused(folder, tmp_path, damage, message):
    copy = shutil.copytree(folder, tmp_path / "model")
    damage(copy)
    with pytest.raises(ModelError, match=message):
        Recognizer.load(copy)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"language": "zh"}, "Granite Speech language"),
        ({"drafter": "facebook/wav2vec2-base-960h"}, "its own CTC head"),
        ({"decoder": "rescore"}, "use ssd"),
    ],
)
def test_what_granite_cannot_do_is_refused(folder, arguments, message):
    with pytest.raises(DraftlineError, match=message):
        Recognizer.load(folder, **arguments)


def test_a_missing_extra_names_the_remedy(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ModelError, match=r"\[granite\]"):
        Recognizer.load(folder)
