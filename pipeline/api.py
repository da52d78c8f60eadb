"""The Python interface, which `diagram_probe` exports."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..data_gen import Aspect, Dataset, Question, evaluation_set, train_set
from ..errors import UsageError
from .config.building import build_aspect, build_layout
from .config.schema import CONFIG_FOLDER
from .console import warn
from .launching.composing import compose, load_aspect
from .launching.sweeps import Sweep
from .results import Results, read_results
from .store.records import record_paths

if TYPE_CHECKING:
    from ..models.vlm import Vlm


def make_aspect(name: str, *, overrides: Sequence[str] = (), config_dir: str | Path | None = None) -> Aspect:
    """The aspect that a job with these settings uses: its question, its labels and its sampler."""
    return build_aspect(compose([f"aspect={name}", *_listed(overrides)], config_dir))


def make_dataset(
    aspect: str,
    *,
    split: Literal["train", "test"] = "train",
    per_class: int = 100,
    seed: int = 0,
    layouts: int = 5,
    layout: str = "fixed",
    size: int = 512,
    overrides: Sequence[str] = (),
    config_dir: str | Path | None = None,
) -> Dataset:
    """The diagrams that a job with these settings uses, drawn `size` pixels wide.

    The training split has random layouts, and as many ⊥ diagrams as labelled ones. The test split has
    `per_class` diagrams of each class in each of `layouts` layouts of the kind `layout`. `overrides` are
    command-line settings such as `"render.arrow_scale=2"`, and `config_dir` holds your own aspects.
    """
    config = compose([f"aspect={aspect}", f"layout={layout}", *_listed(overrides)], config_dir)
    built = build_aspect(config)
    if split == "train":
        return train_set(built, per_class=per_class, seed=seed, size=size)
    if split != "test":
        raise UsageError(f"split must be 'train' or 'test', got {split!r}")
    if layouts < 1:
        raise UsageError(f"layouts must be at least 1, got {layouts}")
    placed = build_layout(config)
    return Dataset(
        sample
        for subset in range(layouts)
        for sample in evaluation_set(built, placed, subset, per_class=per_class, seed=seed, size=size)
    )


def load_manifest(
    manifest: str | Path,
    *,
    split: Literal["train", "test"] = "train",
    seed: int = 0,
    test_share: float = 0.3,
    size: int = 512,
) -> Dataset:
    """Your own images as a job with these settings splits them, letterboxed to `size` pixels square.

    `seed` and `test_share` matter only if the manifest has no `split` column. Samples are not in the rows' order.
    """
    from ..data_gen.own_images.manifest import read_manifest

    if size < 1:
        raise UsageError(f"size must be at least 1, got {size}")
    images = read_manifest(manifest, seed=seed, test_share=test_share)
    for note in images.notes:
        warn(note)
    return images.dataset(split, size)


def load_model(
    name: str | Path = "smolvlm",
    *,
    dtype: str | None = None,
    device: str | None = None,
    batch_size: int | None = None,
    image_size: int | tuple[int, int] | None = None,
    revision: str | None = None,
    device_map: str | None = None,
    trust_remote_code: bool = False,
    family: str | None = None,
    base: str | None = None,
) -> "Vlm":
    """Load a model by its config name, hub id or folder. The options are those of docs/config.md."""
    from ..models import checkpoint, loading, machine

    is_preset = isinstance(name, str) and name in {file.stem for file in CONFIG_FOLDER.glob("model/*.yaml")}
    location = compose([f"model={name}"]).model.checkpoint if is_preset else str(name)
    if batch_size is not None and batch_size < 1:
        raise UsageError(f"batch_size must be at least 1, got {batch_size}")
    spec = loading.ModelSpec(
        checkpoint.find_checkpoint(location, revision=revision, family=family, base=base),
        machine.choose_dtype(dtype, device),
        machine.choose_device(device),
        image_size,
        device_map,
        trust_remote_code,
    )
    return loading.load(spec, batch_size=batch_size)


def parse_answer(aspect: str | Question, answer: str, *, config_dir: str | Path | None = None) -> str | None:
    """The one label that the answer names, or None if it names several or none. `aspect` may be given by name."""
    from .scoring.answers import parser_for

    if isinstance(aspect, str):
        aspect = load_aspect(aspect) if config_dir is None else make_aspect(aspect, config_dir=config_dir)
    return parser_for(aspect)(answer)


def run(overrides: Sequence[str] = (), *, config_dir: str | Path | None = None) -> Results:
    """Run a job or a sweep from command-line overrides, and return its results.

    If any job fails, the others still finish and are stored, and then a `RuntimeError` lists the failures.
    """
    from .launching.command import execute

    summary = execute(Sweep(_listed(overrides), multirun=True, config_dir=config_dir))
    if summary.failures:
        raise RuntimeError("\n".join(f"{title}: {reason}" for title, reason in summary.failures))
    return summary.results


def load_results(results_dir: str | Path = "results") -> Results:
    """The results of every finished job below this folder."""
    root = Path(results_dir).expanduser()
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder")
    return read_results(record_paths(root))


def _listed(overrides: Sequence[str]) -> Sequence[str]:
    if isinstance(overrides, str):
        raise UsageError(f"overrides must be a list, such as {overrides.split()}")
    return overrides
