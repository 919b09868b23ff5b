"""Named sizes: a network's shape, with the vocabulary, batches and optimiser that suit it."""

from dataclasses import dataclass, replace

from anchored_nmt.model.config import NetworkConfig

_LONG_SENTENCE_WORDS, _LONG_SENTENCE_FACTOR = 16, 3
_SHORT_RUN_CORE_MINUTES, _SHORT_RUN_FACTOR = 10, 8


@dataclass(frozen=True, kw_only=True)
class Size:
    network: NetworkConfig
    pieces: int
    words: int = 40_000  # In each language, for a vocabulary of whole words.
    max_tokens: int  # In one batch.
    batches: int = 2  # In one update, over all ranks; each rank takes at least one.
    pointer: float = 0  # The weight of the pointer's steps. It converges in minutes and uses the CPU, so GPUs get less.
    optimizer: str = "muon"
    lr: float
    warmup: int

    def compute_pointer_weight(self, sentence_words: float, machine: "Machine") -> float:
        """The pointer gets more where the Transformer learns too slowly: in a short run, or on long sentences."""
        if not machine.gpus and 0 < machine.cores * machine.minutes <= _SHORT_RUN_CORE_MINUTES:
            return self.pointer * _SHORT_RUN_FACTOR
        return self.pointer * (_LONG_SENTENCE_FACTOR if sentence_words > _LONG_SENTENCE_WORDS else 1)


def _build_config(width: int, heads: int, feed_forward: int, layers: int, dropout: float = 0.1) -> NetworkConfig:
    return NetworkConfig(
        width=width,
        heads=heads,
        feed_forward=feed_forward,
        encoder_layers=layers,
        decoder_layers=layers,
        shared_encoder_layers=layers - 1,
        shared_decoder_layers=layers - 1,
        dropout=dropout,
    )


_COMPACT = replace(_build_config(160, 4, 384, 2), shared_encoder_layers=2, shared_decoder_layers=2)
_PAPER = Size(network=_build_config(512, 8, 2048, 4), pieces=60_000, max_tokens=4_000, lr=3e-4, warmup=2_000)
SIZES = {
    "tiny": Size(
        network=_build_config(128, 4, 256, 2),
        pieces=5_000,
        words=15_000,
        max_tokens=800,
        pointer=1.5,
        lr=8e-3,
        warmup=50,
    ),
    "compact": Size(network=_COMPACT, pieces=8_000, words=20_000, max_tokens=600, pointer=1.5, lr=6e-3, warmup=30),
    "small": Size(
        network=_build_config(256, 4, 1024, 3), pieces=12_000, max_tokens=2_000, pointer=0.2, lr=3e-3, warmup=200
    ),
    "paper": replace(_PAPER, optimizer="fused_adam"),
    "paper-large": replace(
        _PAPER, optimizer="fused_adam", network=_build_config(1024, 8, 4096, 6), lr=1e-4, warmup=4_000
    ),
}


@dataclass(frozen=True, kw_only=True)
class Machine:
    """The hardware and time available to a run."""

    gpus: int
    cores: int
    minutes: float  # 0 if there is no limit.

    def choose_size(self, words: int, whole_words: bool) -> str:
        """Return the largest size that suits a corpus of `words` words and that can be trained within `minutes`."""
        if self.gpus:
            return "paper" if words > 20_000_000 and not 0 < self.gpus * self.minutes < 240 else "small"
        if words > 1_000_000 and self.cores * self.minutes >= 600:
            return "small"
        return "compact" if whole_words else "tiny"
