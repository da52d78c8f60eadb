"""One adapter per model family."""

# By the checkpoint's `model_type`. Paths, not classes, so that a checkpoint is checked without torch.
FAMILIES = {
    "idefics3": f"{__name__}.smolvlm.SmolVlm",
    "qwen3_vl": f"{__name__}.qwen3.Qwen3Vl",
    "qwen3_vl_moe": f"{__name__}.qwen3.Qwen3Vl",
    "qwen2_5_vl": f"{__name__}.qwen2_5.Qwen25Vl",
    "llava": f"{__name__}.llava.Llava",
    "gemma3": f"{__name__}.gemma3.Gemma3",
}
