"""Converts SmolLM2 from the hub's safetensors to GGUF, one tensor in memory at a time."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from yoke_py.errors import UsageError

DESCRIPTION = ("config.json", "tokenizer.json")
WEIGHTS = "model.safetensors"
QUANT = "Q8_0"
# Disk used while both files exist, as a multiple of the download.
GROWTH = 1.55


def is_smollm2(folder: Path) -> bool:
    """Other Llama models need another pre-tokenizer or rope scaling, and would load but talk nonsense."""
    try:
        config, tokenizer = _description(folder)
        steps = [step["type"] for step in tokenizer["pre_tokenizer"]["pretokenizers"]]
        end = tokenizer["model"]["vocab"]["<|im_end|>"]
        return (
            config["model_type"] == "llama"
            and not config.get("rope_scaling")
            and config["eos_token_id"] == end
            and steps == ["Digits", "ByteLevel"]
        )
    except (ValueError, KeyError, TypeError):
        return False


def to_gguf(folder: Path) -> Path:
    # The server knows by this name to use the tool-calling template.
    target = folder / f"smollm2-{QUANT}.gguf"
    config, tokenizer = _description(folder)
    writer = gguf.GGUFWriter(target, "llama")
    try:
        _add_shape(writer, config)
        _add_vocabulary(writer, config, tokenizer)
        _write(writer, config, SafetensorsLocal(folder / WEIGHTS).tensors)
    except (ValueError, KeyError) as error:
        raise UsageError(f"cannot convert this model to GGUF: {error!r}") from error
    finally:
        writer.close()
    return target


def _description(folder: Path) -> list[Any]:
    return [json.loads((folder / name).read_bytes()) for name in DESCRIPTION]


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_vocabulary(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    # Newer tokenizer files hold each merge as a pair.
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _write(writer: gguf.GGUFWriter, config: dict[str, Any], tensors: dict[str, LocalTensor]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in tensors.items():
        renamed = names.get_name(name, try_suffixes=(".weight",))
        if renamed is None or tensor.dtype != "BF16":
            raise ValueError(f"unexpected tensor {name} of type {tensor.dtype}")
        size = int(np.prod(gguf.quant_shape_to_byte_shape(tensor.shape, _stored_as(tensor))))
        writer.add_tensor_info(renamed, tensor.shape, np.dtype(np.float32), size, _stored_as(tensor))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, tensor in tensors.items():
        writer.write_tensor_data(gguf.quantize(_values(name, tensor, config), _stored_as(tensor)))


def _stored_as(tensor: LocalTensor) -> gguf.GGMLQuantizationType:
    return gguf.GGMLQuantizationType.Q8_0 if len(tensor.shape) == 2 else gguf.GGMLQuantizationType.F32


def _values(name: str, tensor: LocalTensor, config: dict[str, Any]) -> NDArray[np.float32]:
    # A bfloat16 is the upper half of a float32.
    bits = np.asarray(tensor.mmap_bytes()).view(np.uint16).astype(np.uint32) << 16
    values = bits.view(np.float32).reshape(tensor.shape)
    if not name.endswith(("q_proj.weight", "k_proj.weight")):
        return values
    # Rotary embedding pairs a head's two halves in transformers, and neighbouring rows in llama.cpp.
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    return values.reshape(-1, 2, half, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
