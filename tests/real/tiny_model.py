"""A SmolLM2 of one tiny layer, as the files of a hub repository. It runs, and says nothing sensible."""

import json
import struct

import numpy as np

WIDTH = 64
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]


def byte_tokens():
    """Byte-level BPE spells the bytes that are not visible with the code points from 256 on."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    return [chr(code) for code in [*visible, *range(256, 512 - len(visible))]]


def repository(**changes):
    tokens = [*SPECIAL, *byte_tokens(), "in"]
    config = {
        "model_type": "llama",
        "vocab_size": len(tokens),
        "max_position_embeddings": 4096,
        "num_hidden_layers": 1,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100000,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    tokenizer = {
        "added_tokens": [{"content": token, "special": True} for token in SPECIAL],
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {token: index for index, token in enumerate(tokens)}, "merges": ["i n"]},
    }
    return {
        "config.json": json.dumps(config | changes).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "model.safetensors": safetensors(weights(tokens)),
    }


def weights(tokens):
    random = np.random.default_rng(0)
    matrices = [f"self_attn.{x}_proj" for x in "qkvo"] + [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    norms = ["layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"]
    tensors = {f"model.layers.0.{name}.weight": random.normal(0, 0.01, (WIDTH, WIDTH)) for name in matrices}
    tensors |= {f"model.{name}.weight": np.ones(WIDTH) for name in norms}
    tensors["model.embed_tokens.weight"] = np.ones((len(tokens), WIDTH))
    # Whatever came before, the likeliest next token is "a", so the model never stops by itself.
    tensors["model.embed_tokens.weight"][tokens.index("a")] *= 2
    return tensors


def safetensors(tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        raw = (values.astype(np.float32).view(np.uint32) >> 16).astype("<u2").tobytes()
        header[name] = {
            "dtype": "BF16",
            "shape": values.shape,
            "data_offsets": [len(data), len(data) + len(raw)],
        }
        data += raw
    encoded = json.dumps(header).encode()
    return struct.pack("<Q", len(encoded)) + encoded + data
