"""The Python interface, which `diagram_probe` exports."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..data_gen import Dataset, evaluation_set, train_set
from ..errors import UsageError
from ..reporting.results import Results
from .config import CONFIG_FOLDER, build_aspect, build_layout, compose, load_aspect
from .records import read_results, record_paths
from .sweep import expand

if TYPE_CHECKING:
    from ..models.vlm import Vlm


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
    config = compose([f"aspect={aspect}", f"layout={layout}", *overrides], config_dir)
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
) -> "Vlm":
    """Load a model by its config name, hub id or folder. The options are those of docs/config.md."""
    from ..models import checkpoint, loading, machine

    is_preset = isinstance(name, str) and name in {file.stem for file in CONFIG_FOLDER.glob("model/*.yaml")}
    location = compose([f"model={name}"]).model.checkpoint if is_preset else str(name)
    if batch_size is not None and batch_size < 1:
        raise UsageError(f"batch_size must be at least 1, got {batch_size}")
    spec = loading.ModelSpec(
        checkpoint.find_checkpoint(location, revision=revision, family=family),
        machine.choose_dtype(dtype, device),
        machine.choose_device(device),
        image_size,
        device_map,
        trust_remote_code,
    )
    return loading.load(spec, batch_size=batch_size)


def parse_answer(aspect: str, answer: str, *, config_dir: str | Path | None = None) -> str | None:
    """The one label of this aspect that the answer names, or None if it names several or none."""
    from .grading import parser_for

    return parser_for(
        load_aspect(aspect) if config_dir is None else build_aspect(compose([f"aspect={aspect}"], config_dir))
    )(answer)


def run(overrides: Sequence[str] = (), *, config_dir: str | Path | None = None) -> Results:
    """Run a job or a sweep from command-line overrides, and return its results.

    If any job fails, the others still finish and are stored, and then a `RuntimeError` lists the failures.
    """
    from .command import execute

    if isinstance(overrides, str):
        raise UsageError(f"overrides must be a list, such as {overrides.split()}")
    summary = execute(expand(overrides, multirun=True, config_dir=None if config_dir is None else str(config_dir)))
    if summary.failures:
        raise RuntimeError("\n".join(f"{title}: {reason}" for title, reason in summary.failures))
    return summary.results


def load_results(results_dir: str | Path = "results") -> Results:
    """The results of every finished job below this folder."""
    root = Path(results_dir).expanduser()
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder")
    return read_results(record_paths(root))
