"""The names that earlier versions of transformers gave to a model's modules, and that saved adapters still use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Naming:
    prefixes: dict[str, str]
    """From today's start of a name to the one that it had."""

    def of(self, name: str) -> str:
        """What the module or tensor that has this name today was called."""
        for current, former in self.prefixes.items():
            if name == current or name.startswith(f"{current}."):
                return former + name.removeprefix(current)
        return name


CURRENT = Naming({})
NAMINGS = (
    CURRENT,
    # LLaVA and Gemma 3 in 4.52 to 4.57
    Naming({"model.vision_tower": "model.vision_tower.vision_model"}),
    # LLaVA and Gemma 3 up to 4.51
    Naming(
        {
            "model.vision_tower": "vision_tower.vision_model",
            "model.multi_modal_projector": "multi_modal_projector",
            "model.language_model": "language_model.model",
            "lm_head": "language_model.lm_head",
        }
    ),
    # Qwen-VL up to 4.51
    Naming({"model.visual": "visual", "model.language_model": "model"}),
)
