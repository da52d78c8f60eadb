"""Models on the Hugging Face hub. The hub is asked only for what the cache lacks."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors as hub_errors
from huggingface_hub.utils.tqdm import disable_progress_bars

from . import files
from .files import CheckpointError

DOWNLOAD_FIRST = "run the same command with download_only=true where the hub can be reached"


class UnavailableError(CheckpointError):
    """`problem` is kept apart from the cure, which is another one when the model is an adapter's base."""

    def __init__(self, problem: str, cure: str = "") -> None:
        super().__init__(f"{problem}: {cure}" if cure else problem)
        self.problem = problem


def snapshot_folder(name: str, revision: str | None) -> Path:
    """The cache's folder for one commit, which is its name. It holds at least the model's or adapter's config."""
    configs = [files.PEFT_CONFIG, files.MODEL_CONFIG]
    with _hub_errors(name), disable_progress_bars():
        for file in configs:
            if isinstance(cached := hub.try_to_load_from_cache(name, file, revision=revision), str):
                return Path(cached).parent
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=configs))


def fetch(name: str, folder: Path, *, weights: bool) -> None:
    """Complete a snapshot folder."""
    if _listing(name, folder) is None:
        if _looks_complete(name, folder, weights):
            return
        with _hub_errors(name), disable_progress_bars():  # this stores the listing
            hub.snapshot_download(
                name, revision=folder.name, allow_patterns=list(files.SETTINGS), ignore_patterns=["*/*"]
            )
    if (listing := _listing(name, folder)) is None:
        raise CheckpointError(f"the cache may hold only part of {name}: {DOWNLOAD_FIRST}")
    wanted = files.setting_files(folder, listing) + (_weight_files(listing) if weights else [])
    if missing := [file for file in wanted if not (folder / file).exists()]:
        with _hub_errors(name), nullcontext() if files.tensor_files(missing) else disable_progress_bars():
            hub.snapshot_download(name, revision=folder.name, allow_patterns=missing)


def _weight_files(listing: list[str]) -> list[str]:
    """An adapter's pickles are fetched too, since they may hold trained weights."""
    found = files.tensor_files(listing)
    return found if files.PEFT_CONFIG in listing else files.matching(found, ["*.safetensors"])


def _listing(name: str, folder: Path) -> list[str] | None:
    """The commit's top-level files, if the cache knows them. `from_pretrained` stores no such list."""
    try:
        tree = hub.get_cached_repo_tree(name, revision=folder.name)
    except hub_errors.CachedRepoTreeNotFoundError:
        return None
    return [file.path for file in tree if "/" not in file.path and not file.path.startswith(".")]


def _looks_complete(name: str, folder: Path, weights: bool) -> bool:
    """Whether every part of a whole model is there. Only the listing tells what belongs to an adapter."""
    names = files.file_names(folder)
    parts = [files.VOCABULARY, files.TEMPLATES, (files.PROCESSOR_CONFIG, files.IMAGE_CONFIG)]
    if files.PEFT_CONFIG in names or not all(files.matching(names, part) for part in parts):
        return False
    if not weights:
        return True
    needed = files.shards(folder) if files.SHARD_INDEX in names else [files.WHOLE_WEIGHTS]
    # It names the tokens that end a reply. The cache also remembers that a commit has none.
    has_generation = hub.try_to_load_from_cache(name, files.GENERATION_CONFIG, revision=folder.name) is not None
    return has_generation and set(needed) <= set(names)


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except hub_errors.GatedRepoError:
        raise CheckpointError(
            f"{name} is gated: accept its terms at https://huggingface.co/{name}, then run `hf auth login`"
        ) from None
    except hub_errors.RevisionNotFoundError:
        raise UnavailableError(f"{name} has no such revision", "check model.revision") from None
    except hub_errors.LocalEntryNotFoundError:
        raise UnavailableError(
            f"{name} is not a folder, is not cached in full, and the hub does not serve it to this machine",
            f"check the name, or {DOWNLOAD_FIRST}",
        ) from None
    except (hub_errors.HFValidationError, hub_errors.HfHubHTTPError):
        raise UnavailableError(
            f"{name} is neither a folder nor a hub model that you can read",
            "check model.checkpoint, or run `hf auth login` if it is private",
        ) from None
