"""Running a model directory's networks in torch."""

from typing import Any

import torch

from anchored_nmt.arrays.ragged import Penalty, RaggedArray
from anchored_nmt.codec.form import Route
from anchored_nmt.decoding.candidates import DEFAULT_BEAM
from anchored_nmt.decoding.search import Search
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.devices import choose_device
from anchored_nmt.model.transformer import Transformer
from anchored_nmt.storage.model_directory import ModelDirectory, NetworkWeights
from anchored_nmt.storage.schema import deserialize


def extract_state_dict(weights: NetworkWeights, network: str) -> dict[str, torch.Tensor]:
    prefix = f"{network}."
    return {
        name.removeprefix(prefix): torch.from_numpy(array)
        for name, array in weights.tensors.items()
        if name.startswith(prefix)
    }


class TorchBackend:
    beam = DEFAULT_BEAM

    def __init__(self, model_directory: ModelDirectory, device: str) -> None:
        self._languages, self._device = model_directory.languages, choose_device(device)
        self._weights = model_directory.load_weights()
        self._networks: dict[str, Transformer] = {}

    def load_network(self, name: str, network_class: type[Transformer] = Transformer) -> Any:
        if name not in self._networks:
            state = extract_state_dict(self._weights, name)
            with torch.device("meta"):
                network = network_class(deserialize(NetworkConfig, self._weights.network), len(state["embedding"]))
            network.load_state_dict(state, assign=True)
            self._networks[name] = network.to(self._device).eval()
        return self._networks[name]

    def translate(self, rows: RaggedArray, route: Route, beam: int, penalty: Penalty | None = None) -> RaggedArray:
        return Search(beam=beam, penalty=penalty).translate(
            self.load_network(route.network), rows, route.get_language_indices(self._languages)
        )
