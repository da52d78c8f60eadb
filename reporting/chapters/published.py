"""The paper's Tables 2, 3 and 6–8, in percent. Its diagrams are not public, so these are for display, not targets."""

from dataclasses import dataclass
from pathlib import PurePath

from ..results.jobs import Row, has_own_images
from ..text import ASPECTS

_SCORES = ("clean", "paper_patched", "paper_control", "patched_ratio")


@dataclass(frozen=True, kw_only=True)
class Published:
    """One model's figures as printed, in the order of `ASPECTS`."""

    name: str
    checkpoint: str
    answers_table: int
    intervention_table: int
    clean: str
    paper_patched: str
    paper_control: str
    patched_ratio: str

    def scores(self, aspect: str) -> dict[str, str]:
        """An aspect's figures with their printed digits. Empty if the paper lacks the aspect."""
        if aspect not in ASPECTS:
            return {}
        return {name: getattr(self, name).split()[list(ASPECTS).index(aspect)] for name in _SCORES}

    def is_of(self, config: Row) -> bool:
        """Whether a job ran this very checkpoint, from the hub or from a folder of its name."""
        return PurePath(str(config["model.checkpoint"])).name.lower() == self.checkpoint.lower()


PUBLISHED = {
    "qwen3": Published(
        name="Qwen3-VL 8B",
        checkpoint="Qwen3-VL-8B-Instruct",
        answers_table=2,
        intervention_table=3,  # which leaves out edge_count
        clean="91.4 76.6 40.3 34.7 57.3 73.5 69.6 49.3 58.3 40.3 21.6",
        paper_patched="11.7 20.4 26.5 27.7 32.1 68.1 69.4 48.8 57.0 25.7 N/A",
        paper_control="83.4 73.6 36.8 34.3 53.8 72.3 68.6 50.3 57.1 31.8 N/A",
        patched_ratio="19.1 17.3 27.7 22.9 16.8 9.38 3.52 0.625 8.98 89.6 N/A",
    ),
    "qwen2_5": Published(
        name="Qwen2.5-VL 7B",
        checkpoint="Qwen2.5-VL-7B-Instruct",
        answers_table=6,
        intervention_table=6,
        clean="91.9 78.0 37.0 28.8 54.9 71.0 50.0 46.0 65.0 83.6 22.2",
        paper_patched="11.9 20.4 25.0 21.8 40.9 73.0 50.5 47.0 51.0 17.2 N/A",
        paper_control="93.4 78.0 37.4 26.8 56.6 69.0 50.0 45.0 69.5 21.0 N/A",
        patched_ratio="28.5 22.3 37.9 31.6 16.0 8.20 3.50 1.56 28.1 93.0 100",
    ),
    "llava": Published(
        name="LLaVA1.5 7B",
        checkpoint="llava-1.5-7b-hf",
        answers_table=7,
        intervention_table=7,
        clean="40.5 39.6 34.0 30.8 38.1 49.5 60.5 50.0 50.0 20.0 27.2",
        paper_patched="49.6 28.8 71.2 52.8 16.0 50.5 59.5 50.0 50.0 21.8 N/A",
        paper_control="9.20 19.6 20.0 22.4 13.0 50.0 59.0 50.0 50.0 21.2 N/A",
        patched_ratio="89.8 83.5 94.4 93.9 75.3 11.1 0.174 0 65.3 99.8 100",
    ),
    "gemma3": Published(
        name="Gemma3-4B-IT",
        checkpoint="gemma-3-4b-it",
        answers_table=8,
        intervention_table=8,
        clean="69.2 50.0 26.4 30.0 41.2 57.2 56.6 50.3 50.0 33.9 20.1",
        paper_patched="35.8 33.6 25.1 27.0 41.0 56.9 57.0 50.1 50.0 9.40 20.5",
        paper_control="68.2 48.3 25.7 29.8 40.8 57.2 56.9 49.9 50.0 23.9 20.6",
        patched_ratio="7.55 5.44 7.06 6.28 0.708 1.34 0.457 0.425 11.0 72.3 82.4",
    ),
}


def published_for(config: Row) -> Published:
    """The figures of a job's checkpoint, or else those of the paper's main model."""
    return next((model for model in PUBLISHED.values() if model.is_of(config)), PUBLISHED["qwen3"])


def published_scores(config: Row) -> dict[str, str]:
    """The figures for a job's aspect. A user's own images are none of the paper's aspects, whatever their name."""
    return {} if has_own_images(config) else published_for(config).scores(config["aspect"])


def provenance(config: Row, table: int) -> str:
    """What a caption must say of the published columns."""
    model = published_for(config)
    other = "" if model.is_of(config) else ", a different model from the one run here,"
    return (
        f"The published figures are for {model.name}{other} from Table {table} of Yoshida et al. (arXiv 2603.02865). "
        "They were measured on other diagrams, and are not test targets."
    )
