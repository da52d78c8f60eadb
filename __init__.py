"""Find where a vision-language model makes a diagram readable, and whether it uses what is there."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data_gen import Dataset, Sample
    from .errors import UsageError
    from .interventions.patched_answers import mean_patched_answers
    from .models.vlm import Vlm
    from .pipeline.api import load_manifest, load_model, load_results, make_aspect, make_dataset, parse_answer, run
    from .pipeline.results import Results
    from .probing.linear import fit_probe
    from .probing.probe import Probe
    from .reporting.draw.plotting import plot_map

__all__ = [
    "Dataset",
    "Probe",
    "Results",
    "Sample",
    "UsageError",
    "Vlm",
    "fit_probe",
    "load_manifest",
    "load_model",
    "load_results",
    "make_aspect",
    "make_dataset",
    "mean_patched_answers",
    "parse_answer",
    "plot_map",
    "run",
]

_MODULES = dict.fromkeys(__all__, ".pipeline.api") | {
    "Dataset": ".data_gen",
    "Probe": ".probing.probe",
    "Results": ".pipeline.results",
    "Sample": ".data_gen",
    "UsageError": ".errors",
    "Vlm": ".models.vlm",
    "fit_probe": ".probing.linear",
    "mean_patched_answers": ".interventions.patched_answers",
    "plot_map": ".reporting.draw.plotting",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without torch.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
