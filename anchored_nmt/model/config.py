"""The Transformer's hyperparameters."""

from dataclasses import dataclass
from typing import Annotated

from anchored_nmt.errors import AnchoredError


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    width: Annotated[int, "width"]
    heads: Annotated[int, "heads"]
    feed_forward: Annotated[int, "feed_forward"]
    encoder_layers: Annotated[int, "encoder_layers"]
    decoder_layers: Annotated[int, "decoder_layers"]
    # Counted from the top; each language has its own copy of the rest.
    shared_encoder_layers: Annotated[int, "shared_encoder_layers"]
    # Counted from the bottom.
    shared_decoder_layers: Annotated[int, "shared_decoder_layers"]
    dropout: Annotated[float, "dropout"]

    def __post_init__(self) -> None:
        if min(self.width, self.heads, self.feed_forward, self.encoder_layers, self.decoder_layers) < 1:
            raise AnchoredError("a network's widths, heads and layers must each be 1 or more")
        if self.width % self.heads or self.width % 4:
            raise AnchoredError(f"the width, {self.width}, must be a multiple of 4 and of the {self.heads} heads")
        for part, shared, layers in (
            ("encoder", self.shared_encoder_layers, self.encoder_layers),
            ("decoder", self.shared_decoder_layers, self.decoder_layers),
        ):
            if not 0 <= shared <= layers:
                raise AnchoredError(f"--shared-{part}-layers must be from 0 to {layers}, not {shared}")
        if not 0 <= self.dropout < 1:
            raise AnchoredError(f"--dropout must be at least 0 and below 1, not {self.dropout}")
