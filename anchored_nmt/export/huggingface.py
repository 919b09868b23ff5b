"""Hugging Face's format, as an mBART."""

from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.vocabulary import EOS, MAX_TOKENS, PAD
from anchored_nmt.errors import AnchoredError, require_extra
from anchored_nmt.export.library import LibraryBackend
from anchored_nmt.model.devices import choose_device
from anchored_nmt.model.transformer import POSITIONS, Stack, Transformer
from anchored_nmt.storage.model_directory import ModelDirectory

_MASKED_LOGIT = -1e4  # As a logit. It fits in half precision.
_UNUSED_POSITIONS = 2  # mBART's table starts with them.


def write_model(network: Transformer, language_indices: tuple[int, int], directory: Path) -> None:
    from transformers import GenerationConfig, MBartConfig, MBartForConditionalGeneration, logging

    logging.disable_progress_bar()
    config = network.config
    tokens = {"pad_token_id": PAD, "eos_token_id": EOS, "decoder_start_token_id": EOS, "forced_eos_token_id": None}
    shape = {
        f"{stack}_{name}": value
        for stack, layers in (("encoder", config.encoder_layers), ("decoder", config.decoder_layers))
        for name, value in (("layers", layers), ("attention_heads", config.heads), ("ffn_dim", config.feed_forward))
    }
    shape |= {"vocab_size": len(network.embedding), "d_model": config.width, "max_position_embeddings": POSITIONS}
    settings: dict = (
        shape | tokens | {"dropout": config.dropout, "activation_function": "gelu", "scale_embedding": False}
    )
    model = MBartForConditionalGeneration(MBartConfig(**settings)).requires_grad_(False)
    for parameter in model.parameters():
        parameter.zero_()  # Our layers have no biases.
    state = _convert_stack("encoder", network.encoder, language_indices[0]) | _convert_stack(
        "decoder", network.decoder, language_indices[1]
    )
    for name, tensor in (state | {"shared.weight": network.embedding}).items():
        model.model.get_parameter(name).copy_(tensor)
    model.get_buffer("final_logits_bias").masked_fill_(~network.writable[language_indices[1]], _MASKED_LOGIT)
    model.generation_config = GenerationConfig(**tokens, min_new_tokens=1, max_length=MAX_TOKENS + 1)
    model.save_pretrained(directory)


def _convert_stack(name: str, stack: Stack, language_index: int) -> dict[str, Tensor]:
    positions = torch.nn.functional.pad(stack.positions + stack.languages[language_index], (0, 0, _UNUSED_POSITIONS, 0))
    weights = {"embed_positions": positions}
    norms = {"layernorm_embedding": stack.input_norm, "layer_norm": stack.output_norm}
    for depth, layer in enumerate(stack.get_layers(language_index)):
        prefix, feed_forward = f"layers.{depth}", layer.feed_forward
        attentions = {"self_attn": (layer.attention, layer.attention.query_key_value.weight.chunk(3))}
        if cross := getattr(layer, "cross_attention", None):
            attentions["encoder_attn"] = cross, (cross.query.weight, *cross.key_value.weight.chunk(2))
        for kind, (attention, matrices) in attentions.items():
            norms[f"{prefix}.{kind}_layer_norm"] = attention.norm
            for part, matrix in zip(("q", "k", "v", "out"), (*matrices, attention.output.weight), strict=True):
                weights[f"{prefix}.{kind}.{part}_proj"] = matrix
        norms[f"{prefix}.final_layer_norm"] = feed_forward.norm
        weights |= {f"{prefix}.fc1": feed_forward.expand.weight, f"{prefix}.fc2": feed_forward.output.weight}
    state = {f"{name}.{key}.weight": weight for key, weight in weights.items()}
    return state | {f"{name}.{key}.{part}": value for key in norms for part, value in norms[key].named_parameters()}


class HuggingFaceBackend(LibraryBackend):
    batch_tokens = 2_000

    def __init__(self, model_directory: ModelDirectory, device: str) -> None:
        require_extra("transformers", f"{model_directory.directory}: this model")
        from transformers import AutoModelForSeq2SeqLM, logging

        logging.disable_progress_bar()
        try:
            self._network = AutoModelForSeq2SeqLM.from_pretrained(model_directory.directory).to(choose_device(device))
        except (OSError, SafetensorError) as error:
            raise AnchoredError(f"{model_directory.directory}: damaged ({error}); export it again") from error

    def generate_hypotheses(
        self, rows: RaggedArray, beam: int, num_hypotheses: int, max_length: int
    ) -> tuple[RaggedArray, np.ndarray]:
        terminated = rows.append_token(EOS)
        padded = np.full((len(terminated), terminated.lengths.max()), PAD)
        padded[terminated.row_of_token, terminated.positions] = terminated.tokens
        source = torch.from_numpy(padded).to(self._network.device)
        result = self._network.generate(
            source,
            attention_mask=source != PAD,
            num_beams=beam,
            num_return_sequences=num_hypotheses,
            max_length=max_length + 1,
            return_dict_in_generate=True,
            output_scores=num_hypotheses > 1,
        )
        tokens = result.sequences.cpu().numpy()
        is_content = (tokens != PAD) & (tokens != EOS)
        scores = result.sequences_scores.cpu().numpy() if num_hypotheses > 1 else np.zeros(len(rows))
        return RaggedArray(tokens[is_content], is_content.sum(1)), scores
