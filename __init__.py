"""Find where a vision-language model makes a diagram readable, and whether it uses what is there."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .pipeline.api import load_model, load_results, make_dataset, parse_answer, run
    from .probing.linear import fit_probe

__all__ = ["fit_probe", "load_model", "load_results", "make_dataset", "parse_answer", "run"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without torch.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = ".probing.linear" if name == "fit_probe" else ".pipeline.api"
    return getattr(import_module(module, __name__), name)


def __dir__() -> list[str]:
    return __all__
