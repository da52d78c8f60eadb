"""A checkpoint's processor. An adapter's folder may hold any part of one, and its base gives the rest."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jinja2 import TemplateError
from transformers import AutoImageProcessor, AutoProcessor

from . import files
from .files import CheckpointError

SAVE_IT = "save the base model's there, with AutoProcessor.from_pretrained(base).save_pretrained(folder)"


def load_processor(folder: Path, adapter: Path | None, *, trust_remote_code: bool) -> Any:
    own = files.matching(files.file_names(adapter), files.PROCESSOR) if adapter else []
    if adapter is None or not own:
        return _checked(_read(folder, folder, trust_remote_code), folder)

    inherited = files.setting_files(folder, files.file_names(folder))
    if files.matching(own, files.VOCABULARY):  # the files of two tokenizers must not mix
        inherited = [name for name in inherited if name not in files.TOKENIZER]
    with TemporaryDirectory() as joined:
        for source, names in ((folder, inherited), (adapter, own)):
            for name in names:
                shutil.copyfile(source / name, Path(joined, name))
        processor = _read(Path(joined), adapter, trust_remote_code)
    if files.IMAGE_CONFIG in own and files.PROCESSOR_CONFIG not in own:  # or the base's processor config would win
        processor.image_processor = AutoImageProcessor.from_pretrained(adapter, trust_remote_code=trust_remote_code)
    template = _own_template(adapter, folder)
    processor.chat_template = template or _processor_template(folder)
    return _checked(processor, adapter if template else folder)


def _read(folder: Path, blamed: Path, trust_remote_code: bool) -> Any:
    if not files.matching(files.file_names(folder), files.VOCABULARY):  # transformers would make an empty tokenizer
        raise CheckpointError(f"{blamed} has no processor with a tokenizer: {SAVE_IT}")
    try:
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=trust_remote_code)
    except (OSError, ValueError):
        processor = None
    if not hasattr(processor, "image_processor"):
        raise CheckpointError(f"{blamed} has no processor that can be read: {SAVE_IT}")
    return processor


def _checked(processor: Any, blamed: Path) -> Any:
    if not processor.chat_template:
        raise CheckpointError(f"{blamed} has no processor with a chat template: {SAVE_IT}")
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Why?"}]}
    try:
        processor.apply_chat_template([turn], add_generation_prompt=True)
    except (TemplateError, TypeError) as error:
        raise CheckpointError(f"the chat template in {blamed} fails on an image ({error}): {SAVE_IT}") from None
    return processor


def _own_template(adapter: Path, base: Path) -> Any:
    template = _processor_template(adapter) or _tokenizer_template(adapter)
    # Saving the tokenizer alone copies the base's template for plain text, which its processor does not use.
    has_processor = files.matching(files.file_names(adapter), (files.PROCESSOR_CONFIG, files.TEMPLATES[0]))
    return None if not has_processor and template == _tokenizer_template(base) else template


def _processor_template(folder: Path) -> Any:
    """In the order that transformers prefers."""
    return _in_json(folder / files.PROCESSOR_CONFIG) or _in_json(folder / files.TEMPLATES[0]) or _in_jinja(folder)


def _tokenizer_template(folder: Path) -> Any:
    return _in_jinja(folder) or _in_json(folder / "tokenizer_config.json")


def _in_json(file: Path) -> Any:
    return files.read_json(file).get("chat_template") if file.exists() else None


def _in_jinja(folder: Path) -> str | None:
    file = folder / files.TEMPLATES[1]
    return file.read_text(encoding="utf-8") if file.exists() else None
