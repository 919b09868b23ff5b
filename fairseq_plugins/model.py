"""The anchored_transformer architecture."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Optional

from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model
from torch import nn

from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.training.networks import Networks


def define_flag(help: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass
class AnchoredTransformerConfig(FairseqDataclass):
    """Each field defaults to the value for the size that the data was prepared for."""

    width: Optional[int] = define_flag("width of the embeddings and layers")
    heads: Optional[int] = define_flag("attention heads")
    feed_forward: Optional[int] = define_flag("width of the feed-forward layers")
    encoder_layers: Optional[int] = define_flag("encoder layers")
    decoder_layers: Optional[int] = define_flag("decoder layers")
    shared_encoder_layers: Optional[int] = define_flag("top encoder layers that both languages share")
    shared_decoder_layers: Optional[int] = define_flag("bottom decoder layers that both languages share")
    dropout: Optional[float] = define_flag("dropout on each sublayer's output")


@register_model("anchored_transformer", dataclass=AnchoredTransformerConfig)
class AnchoredTransformer(BaseFairseqModel):
    def __init__(self, networks: Networks) -> None:
        super().__init__()
        self.networks = networks
        for module in networks.trained.modules():
            if isinstance(module, nn.Linear):  # fairseq gives the optimiser only parameters, so tag them.
                module.weight.is_layer_matrix = True  # type: ignore[attr-defined]
        for name, parameter in networks.pointers[:1].named_parameters():
            parameter.is_layer_matrix = "weight" in name  # type: ignore[attr-defined]

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> "AnchoredTransformer":
        defaults = serialize(task.data.network)  # Its keys are the names of the flags.
        overrides = {key: value for key in defaults if (value := getattr(cfg, key)) is not None}
        for part in "encoder_layers", "decoder_layers":
            separate = defaults[part] - defaults[f"shared_{part}"]
            overrides.setdefault(f"shared_{part}", max(0, overrides.get(part, defaults[part]) - separate))
        initial_model = (
            ModelDirectory.open(Path(task.cfg.init_from)) if task.cfg.init_from and not task.from_checkpoint else None
        )
        return cls(
            task.networks_class(deserialize(NetworkConfig, defaults | overrides), task.data, task.stage, initial_model)
        )
