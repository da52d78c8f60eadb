"""Finding a checkpoint and telling it from every other, without loading it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors as hub_errors
from huggingface_hub.utils.tqdm import disable_progress_bars

from ..errors import UsageError
from .families import FAMILIES

MODEL_CONFIG = "config.json"
PEFT_CONFIG = "adapter_config.json"
MODEL_FILES = ("*.safetensors", "*.json", "*.jinja", "*.model", "*.txt", "*.py")


class CheckpointError(UsageError):
    """A checkpoint that cannot be found, read or supported."""


@dataclass(frozen=True)
class Checkpoint:
    """A hub repository at one commit, or a folder with certain contents."""

    name: str
    folder: Path
    revision: str
    """The hub's commit, or a digest of the folder's files."""
    on_hub: bool
    family: str
    """The import path of its adapter class."""
    base: "Checkpoint | None" = None
    """The model that a PEFT adapter applies to."""

    @property
    def identity(self) -> str:
        return self.revision if self.base is None else f"{self.revision}+{self.base.identity}"

    def download(self, *, weights: bool = True) -> Path:
        """The folder, with whatever it lacked fetched from the hub."""
        if self.on_hub:
            skipped = ["*/*"] if weights else ["*/*", "*.safetensors"]
            quiet = not weights or any(self.folder.glob("*.safetensors"))
            with _hub_errors(self.name), disable_progress_bars() if quiet else nullcontext():
                hub.snapshot_download(
                    self.name,
                    revision=self.revision,
                    allow_patterns=list(MODEL_FILES),
                    ignore_patterns=skipped,
                )
        return self.folder


def find_checkpoint(name: str, *, revision: str | None = None, family: str | None = None) -> Checkpoint:
    """Resolve a hub id or a folder. A cached hub model is used as it is, so a sweep never changes midway."""
    folder = Path(name).expanduser()
    on_hub = not folder.is_dir()
    if on_hub:
        folder = _hub_folder(name, revision)
    elif revision is not None:
        raise CheckpointError(f"model.revision={revision} pins a hub model, but {name} is a folder")

    base = None
    if (folder / PEFT_CONFIG).exists():
        settings = _read_json(folder / PEFT_CONFIG)
        if not settings.get("base_model_name_or_path"):
            raise CheckpointError(f"set base_model_name_or_path in {folder / PEFT_CONFIG} to the model it adapts")
        base = find_checkpoint(settings["base_model_name_or_path"], revision=settings.get("revision"), family=family)
        family = base.family
    elif family is None:
        model_type = _read_json(folder / MODEL_CONFIG).get("model_type")
        if model_type not in FAMILIES:
            raise CheckpointError(
                f"{name} is a {model_type!r} model, and only {', '.join(FAMILIES)} are supported; "
                "docs/models.md shows how to add a family"
            )
        family = FAMILIES[model_type]
    return Checkpoint(name, folder, folder.name if on_hub else _folder_digest(folder), on_hub, family, base)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise CheckpointError(f"{path.parent} is not a transformers checkpoint: {error}") from None


def _hub_folder(name: str, revision: str | None) -> Path:
    configs = [PEFT_CONFIG, MODEL_CONFIG]
    with _hub_errors(name), disable_progress_bars():
        for file in configs:
            if isinstance(cached := hub.try_to_load_from_cache(name, file, revision=revision), str):
                return Path(cached).parent
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=configs))


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except hub_errors.GatedRepoError:
        raise CheckpointError(
            f"{name} is gated: accept its terms at https://huggingface.co/{name}, then run `hf auth login`"
        ) from None
    except hub_errors.RevisionNotFoundError:
        raise CheckpointError(f"{name} has no such revision: check model.revision") from None
    except hub_errors.LocalEntryNotFoundError:
        raise CheckpointError(
            f"checkpoint {name} is not a folder, is not cached, and the hub does not serve it to this machine: "
            "check the name, or run the same command with download_only=true where the hub can be reached"
        ) from None
    except (hub_errors.HFValidationError, hub_errors.HfHubHTTPError):
        raise CheckpointError(
            f"checkpoint {name} is neither a folder nor a hub model that you can read: "
            "check model.checkpoint, or run `hf auth login` if it is private"
        ) from None


def _folder_digest(folder: Path) -> str:
    files = sorted(file for pattern in MODEL_FILES for file in folder.glob(pattern))
    if not any(file.suffix == ".safetensors" for file in files):
        raise CheckpointError(f"{folder} holds no .safetensors weights: save the model with save_pretrained")
    listing = [(file.name, _file_digest(file.resolve(), _stamp(file))) for file in files]
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:40]


def _stamp(file: Path) -> str:
    # The change time moves whenever the contents do, even if a copy keeps the modification time.
    stat = file.stat()
    return f"{stat.st_ino}-{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"


@lru_cache(maxsize=1024)
def _file_digest(file: Path, stamp: str) -> str:
    """Hashing gigabytes takes a while, so the digests of large files are remembered between runs."""
    memo_name = hashlib.sha256(f"{file}-{stamp}".encode()).hexdigest()
    memo = Path(hub.constants.HF_ASSETS_CACHE, "diagram-probe", memo_name)
    with suppress(OSError):
        if len(remembered := memo.read_text()) == len(memo_name):
            return remembered
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if file.stat().st_size > 100e6:
        with suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(digest)
    return digest
