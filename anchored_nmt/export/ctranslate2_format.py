"""Serialising one direction of a Transformer in CTranslate2's model format, which later releases keep reading.

The library's own writer, `ctranslate2.specs`, imports torch, which takes seconds.
A token's name is its id, in digits, since two languages may spell a word alike.
"""

import json
import struct
from collections.abc import Iterator

import numpy as np

from anchored_nmt.codec.vocabulary import EOS, SPECIALS
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.storage.model_directory import NetworkWeights

START_ID, UNKNOWN_ID = SPECIALS.index("<s>"), SPECIALS.index("<unk>")
_BINARY_VERSION, _SPEC_NAME, _SPEC_REVISION = 6, "TransformerSpec", 7
_DTYPES = "float32", "int8", "int16"  # In the order of their ids in the format.
_GELU = 3
_MASKED_LOGIT = -1e4  # It fits in half precision.
# By sublayer: CTranslate2's name for it, and our linear layers in its order.
_SUBLAYERS = {
    "attention": ("self_attention", ["query_key_value", "output"]),
    "cross_attention": ("attention", ["query", "key_value", "output"]),
    "feed_forward": ("ffn", ["expand", "output"]),
}

Variables = dict[str, np.ndarray]


def serialize_model(
    weights: NetworkWeights, network: str, language_indices: tuple[int, int], int8: bool = False
) -> dict[str, bytes]:
    """Return the content of each of the model's files, by name."""
    config, prefix = NetworkConfig(**weights.network), f"{network}."
    state = {name.removeprefix(prefix): array for name, array in weights.tensors.items() if name.startswith(prefix)}
    embedding, is_writable = state["embedding"], state["writable"][language_indices[1]]
    # The target vocabulary must have a start token and an unknown one, and needs no other that cannot be written.
    target_ids = np.union1d(np.flatnonzero(is_writable), [START_ID, UNKNOWN_ID])
    variables = {
        "encoder/embeddings_0/weight": embedding,
        "decoder/embeddings/weight": embedding[target_ids],
        "decoder/projection/bias": np.where(is_writable[target_ids], 0, _MASKED_LOGIT).astype(np.float32),
        **dict(_convert_stack(state, "encoder", config.encoder_layers, config.heads, language_indices[0])),
        **dict(_convert_stack(state, "decoder", config.decoder_layers, config.heads, language_indices[1])),
    }
    tokens = {"bos_token": START_ID, "unk_token": UNKNOWN_ID, "eos_token": EOS, "decoder_start_token": EOS}
    settings = {"add_source_bos": False, "add_source_eos": True}
    json_files = {
        "config.json": {name: str(token_id) for name, token_id in tokens.items()} | settings,
        "source_vocabulary.json": list(map(str, range(len(embedding)))),
        "target_vocabulary.json": list(map(str, target_ids.tolist())),
    }
    files = {name: json.dumps(content).encode() for name, content in json_files.items()}
    return files | {"model.bin": _pack_model(_quantize_weights(variables) if int8 else variables)}


def _convert_stack(
    state: Variables, stack: str, layer_count: int, head_count: int, language_index: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the variables of the encoder or the decoder, with the layers that this language uses."""
    yield f"{stack}/num_heads", np.array(head_count, np.int16)
    for name, value in ("pre_norm", True), ("activation", _GELU), ("scale_embeddings", False):
        yield f"{stack}/{name}", np.array(value, np.int8)
    language_vector = state[f"{stack}.languages"][language_index]
    yield f"{stack}/position_encodings/encodings", state[f"{stack}.positions"] + language_vector
    norms = {f"{stack}/layernorm_embedding": f"{stack}.input_norm", f"{stack}/layer_norm": f"{stack}.output_norm"}
    for depth in range(layer_count):
        is_shared = f"{stack}.layers.{depth}.1.attention.norm.weight" not in state
        layer = f"{stack}.layers.{depth}.{0 if is_shared else language_index}"
        for sublayer, (scope, linears) in _SUBLAYERS.items():
            if f"{layer}.{sublayer}.norm.weight" in state:
                norms[f"{stack}/layer_{depth}/{scope}/layer_norm"] = f"{layer}.{sublayer}.norm"
                for index, linear in enumerate(linears):
                    matrix = state[f"{layer}.{sublayer}.{linear}.weight"]
                    yield f"{stack}/layer_{depth}/{scope}/linear_{index}/weight", matrix
    for scope, norm in norms.items():
        yield from {f"{scope}/gamma": state[f"{norm}.weight"], f"{scope}/beta": state[f"{norm}.bias"]}.items()


def _quantize_weights(variables: Variables) -> Variables:
    """Return the variables with each weight matrix in int8, and a scale for each of its rows."""
    quantized = dict(variables)
    for name in (name for name in variables if name.endswith("/weight")):
        scales = 127 / np.abs(variables[name]).max(1).clip(min=1e-30)
        quantized |= {name: np.rint(variables[name] * scales[:, None]).astype(np.int8), f"{name}_scale": scales}
    return quantized


def _pack_model(variables: Variables) -> bytes:
    parts = [struct.pack("<I", _BINARY_VERSION), _pack_string(_SPEC_NAME)]
    parts.append(struct.pack("<II", _SPEC_REVISION, len(variables)))
    for name, array in sorted(variables.items()):
        header = array.ndim, *array.shape, _DTYPES.index(array.dtype.name), array.nbytes
        parts += [_pack_string(name), struct.pack(f"<B{array.ndim}IBI", *header), array.tobytes()]
    # The output projection is an alias of the decoder's embeddings.
    tied_names = [name for name in variables if name.startswith("decoder/embeddings/")]
    aliases = (_pack_string(name.replace("embeddings", "projection")) + _pack_string(name) for name in tied_names)
    return b"".join([*parts, struct.pack("<I", len(tied_names)), *aliases])


def _pack_string(text: str) -> bytes:
    return struct.pack("<H", len(text) + 1) + text.encode("ascii") + b"\0"
