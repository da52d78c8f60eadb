"""Checkpoints with random weights, built offline from the real transformers classes and processors."""

from dataclasses import dataclass

import tokenizers
import torch
import transformers as tf
from tokenizers import decoders, pre_tokenizers

CORPUS = [
    "What color is node A?\nChoices: red, green, yellow, blue, brown, orange, pink, purple.\n",
    "Answer with one of the choices. Does an edge exist between node A and node B? not exist, exist",
    "What is the direction of the edge? forward (from A to B), backward. user assistant model USER: Red",
]
# Like Qwen's, this joins punctuation to the line break after it.
WORD_PATTERN = r" ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+\n*|\s+"


@dataclass(frozen=True)
class Size:
    vision_width: int = 32
    vision_mlp: int = 48
    vision_heads: int = 2
    vision_depth: int = 4
    width: int = 48
    mlp: int = 64
    heads: int = 4
    kv_heads: int = 2
    head_width: int = 12
    depth: int = 4
    patch: int = 8
    image: int = 64
    window: int = 32
    """Qwen2.5's attention window, in pixels."""
    sliding_window: int = 20
    tokens: int = 16
    """Gemma's tokens per image."""
    spread: float = 0.15
    """Of the initial weights: large enough for the image to change the answer."""


def chat_template(image, user, end_of_user, assistant, start="", reply_prefix=""):
    return (
        f"{start}{{% for m in messages %}}{{% if m.role == 'user' %}}{{{{ {user!r} }}}}"
        f"{{% for part in m.content %}}{{{{ {image!r} if part.type == 'image' else part.text }}}}{{% endfor %}}"
        f"{{{{ {end_of_user!r} }}}}{{% else %}}{{{{ {assistant + reply_prefix!r} + m.content[0].text }}}}"
        f"{{% endif %}}{{% endfor %}}{{% if add_generation_prompt %}}{{{{ {assistant!r} }}}}{{% endif %}}"
    )


def tokenizer(specials, *, adds_bos=False, sentencepiece=False, **named):
    specials = ["<pad>", "<bos>", "<eos>", *specials, *named.values()]
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    if sentencepiece:
        core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        core.decoder = decoders.Metaspace(prepend_scheme="first")
        alphabet = [chr(code) for code in (10, *range(33, 127))]
    else:
        words = pre_tokenizers.Split(tokenizers.Regex(WORD_PATTERN), "isolated")
        core.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
        core.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(special_tokens=specials, initial_alphabet=alphabet, show_progress=False)
    core.train_from_iterator(" ".join(CORPUS).split() if sentencepiece else CORPUS, trainer)
    if adds_bos:
        core.post_processor = tokenizers.processors.TemplateProcessing("<bos> $A", special_tokens=[("<bos>", 1)])
    return tf.TokenizersBackend(
        tokenizer_object=core,
        pad_token="<pad>",
        bos_token="<bos>",
        eos_token="<eos>",
        extra_special_tokens=named,
    )


def text_settings(size, words):
    return {
        "vocab_size": len(words),
        "hidden_size": size.width,
        "intermediate_size": size.mlp,
        "num_hidden_layers": size.depth,
        "num_attention_heads": size.heads,
        "num_key_value_heads": size.kv_heads,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }


def vision_settings(size):
    return {
        "hidden_size": size.vision_width,
        "intermediate_size": size.vision_mlp,
        "num_hidden_layers": size.vision_depth,
        "num_attention_heads": size.vision_heads,
        "image_size": size.image,
        "patch_size": size.patch,
    }


def smolvlm(size):
    words = tokenizer(["<fake_token_around_image>", "<image>", "<end_of_utterance>", "<global-img>"])
    pixels = tf.Idefics3ImageProcessor(
        size={"longest_edge": 4 * size.image}, max_image_size={"longest_edge": size.image}
    )
    template = chat_template("<image>", "User:", "<end_of_utterance>\n", "Assistant:", "<bos>", " ")
    tokens = (size.image // size.patch // 2) ** 2
    config = tf.Idefics3Config(
        vision_config=vision_settings(size),
        text_config={"model_type": "llama", **text_settings(size, words)},
        image_token_id=words.convert_tokens_to_ids("<image>"),
        scale_factor=2,
        pad_token_id=0,
    )
    return config, tf.Idefics3Processor(pixels, words, image_seq_len=tokens, chat_template=template)


def llava(size):
    words = tokenizer(["<image>"], adds_bos=True, sentencepiece=True)
    square = {"height": size.image, "width": size.image}
    processor = tf.LlavaProcessor(
        tf.CLIPImageProcessor(size={"shortest_edge": size.image}, crop_size=square),
        words,
        patch_size=size.patch,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=chat_template("<image>\n", "USER: ", " ", "ASSISTANT:", reply_prefix=" "),
    )
    config = tf.LlavaConfig(
        vision_config={"model_type": "clip_vision_model", **vision_settings(size)},
        text_config={"model_type": "llama", **text_settings(size, words)},
        image_token_id=words.convert_tokens_to_ids("<image>"),
    )
    return config, processor


def gemma3(size):
    named = {
        "boi_token": "<start_of_image>",
        "eoi_token": "<end_of_image>",
        "image_token": "<image_soft_token>",
    }
    words = tokenizer(["<start_of_turn>", "<end_of_turn>"], adds_bos=True, **named)
    template = chat_template(
        "<start_of_image>", "<start_of_turn>user\n", "<end_of_turn>\n", "<start_of_turn>model\n", "<bos>"
    )
    pixels = tf.Gemma3ImageProcessor(size={"height": size.image, "width": size.image})
    config = tf.Gemma3Config(
        vision_config={**vision_settings(size), "vision_use_head": False},
        text_config={
            **text_settings(size, words),
            "head_dim": size.head_width,
            "query_pre_attn_scalar": size.head_width,
            "sliding_window": size.sliding_window,
            "layer_types": (["sliding_attention", "full_attention"] * size.depth)[: size.depth],
        },
        mm_tokens_per_image=size.tokens,
        boi_token_index=words.boi_token_id,
        eoi_token_index=words.eoi_token_id,
        image_token_index=words.image_token_id,
        tie_word_embeddings=False,  # a tied random model only ever repeats its last token
    )
    return config, tf.Gemma3Processor(pixels, words, chat_template=template, image_seq_length=size.tokens)


def qwen(size, config_class, processor_class, video_class, vision, text):
    marks = {
        "vision_start_token_id": "<|vision_start|>",
        "vision_end_token_id": "<|vision_end|>",
        "image_token_id": "<|image_pad|>",
        "video_token_id": "<|video_pad|>",
    }
    words = tokenizer(["<|im_start|>", "<|im_end|>", *marks.values()])
    template = chat_template(
        "<|vision_start|><|image_pad|><|vision_end|>",
        "<|im_start|>user\n",
        "<|im_end|>\n",
        "<|im_start|>assistant\n",
    )
    third = size.head_width // 6
    sections = [size.head_width // 2 - 2 * third, third, third]
    config = config_class(
        vision_config={
            "hidden_size": size.vision_width,
            "intermediate_size": size.vision_mlp,
            "depth": size.vision_depth,
            "num_heads": size.vision_heads,
            "patch_size": size.patch,
            "out_hidden_size": size.width,
            **vision,
        },
        text_config={
            **text_settings(size, words),
            "rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": sections},
            **text,
        },
        **{name: words.convert_tokens_to_ids(token) for name, token in marks.items()},
    )
    pixels = tf.Qwen2VLImageProcessor(patch_size=size.patch)
    return config, processor_class(pixels, words, video_class(), chat_template=template)


def qwen2_5(size):
    vision = {"window_size": size.window, "fullatt_block_indexes": [size.vision_depth - 1]}
    return qwen(size, tf.Qwen2_5_VLConfig, tf.Qwen2_5_VLProcessor, tf.Qwen2VLVideoProcessor, vision, {})


def qwen3(size, config_class=tf.Qwen3VLConfig, **text):
    vision = {"deepstack_visual_indexes": [0, 1, 2], "num_position_embeddings": 36}
    text["head_dim"] = size.head_width
    return qwen(size, config_class, tf.Qwen3VLProcessor, tf.Qwen3VLVideoProcessor, vision, text)


def qwen3_moe(size):
    return qwen3(size, tf.Qwen3VLMoeConfig, num_experts=4, num_experts_per_tok=2, moe_intermediate_size=16)


BUILDERS = {builder.__name__: builder for builder in (smolvlm, qwen3, qwen3_moe, qwen2_5, llava, gemma3)}


def random_network(config, size, *, seed=0, dtype=torch.float32):
    torch.manual_seed(seed)
    network = tf.AutoModelForImageTextToText.from_config(config, dtype=dtype)
    with torch.no_grad():
        # Gemma's projector starts as zeros, which would let every image test pass. Norms that start as
        # the identity would hide a missing or doubled one.
        for weight in network.parameters():
            if weight.ndim > 1:
                weight.normal_(std=size.spread)
            else:
                weight.add_(torch.randn_like(weight), alpha=size.spread)
    network.generation_config.eos_token_id, network.generation_config.pad_token_id = 2, 0
    return network


def save_random_model(family, folder, size=Size(), *, seed=0, dtype=torch.float32):
    config, processor = BUILDERS[family](size)
    random_network(config, size, seed=seed, dtype=dtype).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
