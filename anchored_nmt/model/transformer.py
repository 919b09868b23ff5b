"""An encoder-decoder in mBART's shape, whose two languages share some of the layers. Languages are 0 and 1."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from anchored_nmt.codec.vocabulary import EOS, MAX_TOKENS
from anchored_nmt.model.cache import Cache
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.layers import DecoderLayer, EncoderLayer
from anchored_nmt.model.packed import Packed
from anchored_nmt.model.products import apply_linear

POSITIONS = MAX_TOKENS + 2


@dataclass(frozen=True)
class OutputProjection:
    """The output layer, restricted to one language's target vocabulary. Column 0 is EOS."""

    ids: Tensor  # [columns]
    weight: Tensor  # [columns, width]

    def compute_logits(self, x: Tensor) -> Tensor:
        return apply_linear(x, self.weight)


class Stack(nn.Module):
    """An encoder's or decoder's layers, with its position and language embeddings and layer norms."""

    def __init__(self, config: NetworkConfig, layer: type[nn.Module], shared: list[bool]) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.empty(POSITIONS, config.width))
        self.languages = nn.Parameter(torch.empty(2, config.width))
        self.input_norm = nn.LayerNorm(config.width)
        self.layers: Any = nn.ModuleList(
            nn.ModuleList(layer(config) for _ in range(2 - is_shared)) for is_shared in shared
        )
        self.output_norm = nn.LayerNorm(config.width)

    def get_layers(self, language: int) -> list[Any]:
        return [copies[language % len(copies)] for copies in self.layers]

    def embed(self, vectors: Tensor, positions: Tensor, language: int) -> Tensor:
        return self.input_norm(vectors + (self.positions + self.languages[language]).index_select(0, positions))


class Transformer(nn.Module):
    writable: Tensor  # [2, vocabulary]: true for the tokens that each language may generate.
    causal = True  # Whether the decoder sees only earlier tokens.

    def __init__(self, config: NetworkConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Parameter(torch.empty(vocabulary_size, config.width))
        encoder = [depth < config.shared_encoder_layers for depth in reversed(range(config.encoder_layers))]
        decoder = [depth < config.shared_decoder_layers for depth in range(config.decoder_layers)]
        self.encoder = Stack(config, EncoderLayer, encoder)
        self.decoder = Stack(config, DecoderLayer, decoder)
        self.register_buffer("writable", torch.ones(2, vocabulary_size, dtype=torch.bool))
        self._output_ids: dict[tuple[int, torch.device], Tensor] = {}

    @torch.no_grad()
    def initialise(self) -> "Transformer":
        """Set every weight for training from scratch."""
        width = self.config.width
        self.embedding.normal_(std=width**-0.5)
        self.writable[:, :EOS] = False
        # Positions are learnt, but start as sinusoids, from which attending to the next token is learnt at once.
        angles = torch.arange(POSITIONS)[:, None] * 1000.0 ** -torch.linspace(0, 1, width // 2)
        for stack in self.encoder, self.decoder:
            stack.positions.copy_(torch.cat([angles.sin(), angles.cos()], 1) * width**-0.5)
            stack.languages.normal_(std=0.02)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight, gain=0.5)
        for first, *others in (*self.encoder.layers, *self.decoder.layers):
            for other in others:  # Language-specific layers start identical, so that they are interchangeable.
                other.load_state_dict(first.state_dict())
        return self

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self._output_ids.clear()
        super()._load_from_state_dict(*arguments)

    def get_output_ids(self, language: int) -> Tensor:
        key = language, self.embedding.device
        if key not in self._output_ids:
            self._output_ids[key] = self.writable[language].nonzero()[:, 0]
        return self._output_ids[key]

    @property
    def table(self) -> Tensor:
        """Every token's vector."""
        return self.embedding

    def embed_tokens(self, *ids: Tensor) -> tuple[Tensor, ...]:
        """The embeddings of each list of ids. Each separate lookup would need a gradient as large as the table."""
        return self.embedding.index_select(0, torch.cat(ids)).split([len(part) for part in ids])

    def build_projection(self, language: int) -> OutputProjection:
        """For decoding: the weight is column-major, which is faster for a product with few rows."""
        ids = self.get_output_ids(language)
        return OutputProjection(ids, self.embed_tokens(ids)[0].t().contiguous().t())

    def encode(self, vectors: Tensor, source: Packed, language: int) -> Tensor:
        """The source tokens' states, from their vectors: both are [tokens, width]."""
        return deque(self.iter_encoder_states(vectors, source, language), maxlen=1)[0]

    def iter_encoder_states(self, vectors: Tensor, source: Packed, language: int) -> Iterator[Tensor]:
        """The states before the first layer and after each."""
        x = self.encoder.embed(vectors, source.positions, language)
        for layer in self.encoder.get_layers(language):
            yield x
            x = layer(x, source, self.config.dropout * self.training)
        yield self.encoder.output_norm(x)

    def decode(self, vectors: Tensor, previous: Packed, language: int, encoded: Tensor, source: Packed) -> Tensor:
        """The state after each of the `previous` tokens, from their vectors."""
        x = self.decoder.embed(vectors, previous.positions, language)
        for layer in self.decoder.get_layers(language):
            x = layer(x, previous, encoded, source, self.config.dropout * self.training, self.causal)
        return self.decoder.output_norm(x)

    def start_decoding(self, source: Packed, language: int, steps: int) -> Cache:
        """Encode the source, ready for up to `steps` calls of `step`."""
        encoded = self.encode(self.embed_tokens(source.tokens)[0], source, language)
        encoded = encoded.float() if encoded.is_cpu else encoded  # As in `attend`.
        mask = source.key_mask[:, 0].to(encoded.dtype)
        return Cache(source.pad(encoded, 1, 1)[0, :, 0], mask, self.config.decoder_layers, steps)

    def step(self, tokens: Tensor, language: int, cache: Cache) -> Tensor:
        """The state after one more token in each row: [rows] to [rows, width]."""
        x = self.decoder.embed(self.embedding.index_select(0, tokens), cache.position, language)
        for depth, layer in enumerate(self.decoder.get_layers(language)):
            x = layer.step(x, cache, depth)
        cache.advance()
        return self.decoder.output_norm(x)
