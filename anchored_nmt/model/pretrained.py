"""A pretrained encoder, from the Hugging Face hub or a local directory."""

from typing import Any

from anchored_nmt.errors import AnchoredError, require_extra
from anchored_nmt.model.devices import choose_device
from anchored_nmt.model.hub import clamp_hub_timeouts

_MAX_LENGTH = 512


class PretrainedEncoder:
    def __init__(self, name: str, flag: str, depth: float, device: str, layers: int | None = None) -> None:
        """Load only the lowest `layers` layers, or else the fraction `depth`. `flag` names the option in errors."""
        require_extra("transformers", flag)
        from transformers import AutoConfig, AutoModel, AutoTokenizer, logging

        logging.set_verbosity_error()  # It would list the weights of the layers that are left out.
        clamp_hub_timeouts()
        try:
            layer_count = AutoConfig.from_pretrained(name).num_hidden_layers
            self.layers: int = max(1, round(depth * layer_count)) if layers is None else min(layers, layer_count)
            self.tokeniser: Any = AutoTokenizer.from_pretrained(name)
            self.network: Any = AutoModel.from_pretrained(name, num_hidden_layers=self.layers)
        except (OSError, ValueError) as error:
            raise AnchoredError(
                f"{flag} {name}: no such encoder on the hub or in a directory ({str(error).splitlines()[0]})"
            ) from error
        self.network.to(choose_device(device))
        self.max_length: int = min(_MAX_LENGTH, self.tokeniser.model_max_length)
