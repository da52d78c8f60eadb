"""Finding a checkpoint and telling it from every other, without loading it."""

from dataclasses import dataclass
from pathlib import Path

from .families import FAMILIES
from .saved import hub
from .saved.digest import folder_digest
from .saved.files import MODEL_CONFIG, PEFT_CONFIG, CheckpointError, read_json

__all__ = ["Checkpoint", "CheckpointError", "find_checkpoint"]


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
            hub.fetch(self.name, self.folder, weights=weights)
        return self.folder

    def check_unchanged(self) -> None:
        """Results are stored under `identity`, so the files must still be those that it was made from."""
        if self.base is not None:
            self.base.check_unchanged()
        if not self.on_hub and folder_digest(self.folder, is_adapter=self.base is not None) != self.revision:
            raise CheckpointError(
                f"the files in {self.name} have changed since this command started: run it again, and copy a "
                "checkpoint first if training still writes to its folder"
            )


def find_checkpoint(
    name: str, *, revision: str | None = None, family: str | None = None, base: str | None = None
) -> Checkpoint:
    """Resolve a hub id or a folder. A cached hub model is used as it is, so a sweep never changes midway.

    `base` replaces the model that a PEFT adapter's config names.
    """
    folder, on_hub = _locate(name, revision)
    if revision is not None and not on_hub:
        raise CheckpointError(f"model.revision={revision} pins a hub model, but {name} is a folder")
    if not (folder / PEFT_CONFIG).exists():
        if base is not None:
            raise CheckpointError(f"model.base is for an adapter, but {name} has no {PEFT_CONFIG}")
        return _whole_model(name, folder, on_hub, family)
    adapted = _find_base(name, folder, base, family)
    revision = folder.name if on_hub else folder_digest(folder, is_adapter=True)
    return Checkpoint(name, folder, revision, on_hub, adapted.family, adapted)


def _locate(name: str, revision: str | None) -> tuple[Path, bool]:
    """The folder, and whether it is in the hub's cache."""
    folder = Path(name).expanduser()
    return (folder.absolute(), False) if folder.is_dir() else (hub.snapshot_folder(name, revision), True)


def _whole_model(name: str, folder: Path, on_hub: bool, family: str | None) -> Checkpoint:
    if family is None:
        model_type = read_json(folder / MODEL_CONFIG).get("model_type")
        if model_type not in FAMILIES:
            raise CheckpointError(
                f"{name} is a {model_type!r} model, and only {', '.join(FAMILIES)} are supported; "
                "docs/models.md shows how to add a family"
            )
        family = FAMILIES[model_type]
    return Checkpoint(name, folder, folder.name if on_hub else folder_digest(folder, is_adapter=False), on_hub, family)


def _find_base(adapter: str, folder: Path, given: str | None, family: str | None) -> Checkpoint:
    settings = {} if given else read_json(folder / PEFT_CONFIG)
    cure = "give the base model's folder or hub id with model.base="
    if not (name := given or settings.get("base_model_name_or_path")):
        raise CheckpointError(f"the {PEFT_CONFIG} of {adapter} names no base model: {cure}")
    source = "model.base" if given else f"the {PEFT_CONFIG} of {adapter}"
    try:
        place, on_hub = _locate(name, settings.get("revision"))
    except hub.UnavailableError as error:
        raise CheckpointError(f"{source} names a base model that cannot be had ({error.problem}): {cure}") from None
    if (place / PEFT_CONFIG).exists():
        raise CheckpointError(f"{source} names {name}, which is itself an adapter: merge that, and {cure}")
    return _whole_model(name, place, on_hub, family)
