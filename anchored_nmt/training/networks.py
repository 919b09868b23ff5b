"""A method's networks during training: their initialisation, and their moving average."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn

from anchored_nmt.codec.form import Form
from anchored_nmt.codec.vocabulary import EOS, PLACEHOLDER_IDS
from anchored_nmt.decoding.backend import extract_state_dict
from anchored_nmt.errors import AnchoredError
from anchored_nmt.model.composed import ComposedTransformer
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.pointer import PointerNetwork
from anchored_nmt.model.transformer import Transformer
from anchored_nmt.smt.model import extract_pointer_weights
from anchored_nmt.smt.pointer.decoder import load_word_features
from anchored_nmt.smt.pointer.word_features import WordFeatures
from anchored_nmt.storage.model_directory import ModelDirectory, NetworkWeights
from anchored_nmt.storage.schema import serialize
from anchored_nmt.training.batch_builder import ROUND_UPDATES
from anchored_nmt.training.losses import Batch, compute_batch_loss
from anchored_nmt.training.prepared_data import EMBEDDINGS_FILE, PARTS_FILE, PreparedData
from anchored_nmt.training.steps import Stage

AVERAGE_WINDOW_FRACTION = 0.05  # The moving average's window, as a fraction of the updates so far.
MAX_AVERAGE_WINDOW = 1_000  # In updates.


@dataclass(frozen=True)
class Averages:
    networks: dict[str, Transformer]
    pointer: dict[str, np.ndarray]  # Its weights, on the host. Empty if there is none.


class Networks(nn.Module):
    """`averaged` is the moving average, which is validated and published. It changes only between rounds.

    `earlier` is its copy from the previous round, which back-translates, in the dtype of back-translation.
    """

    network_type: type[Transformer] = Transformer

    def __init__(
        self, config: NetworkConfig, data: PreparedData, stage: Stage, initial_model: ModelDirectory | None = None
    ) -> None:
        super().__init__()
        self.config = config
        names, vocabulary_size = data.method.networks, len(data.codec.vocabulary)
        inherits = initial_model or data.initial_model.exists() or stage.name != data.method.stages[0].name
        embeddings = "given" if inherits else data.method.embeddings
        parts = sparse.load_npz(data.directory / PARTS_FILE) if embeddings == "composed" else None
        networks = [
            self.network_type(config, vocabulary_size) if parts is None else ComposedTransformer(config, parts)
            for _ in names
        ]
        weights = initial_model.load_weights() if initial_model else None
        with torch.no_grad():
            for name, network in zip(names, networks, strict=True):
                network.initialise()
                if initial_model and weights:
                    _load_initial_state(network, self.get_initial_state(name, weights), weights, initial_model)
                elif embeddings == "mapped":
                    _set_embeddings(network, np.load(data.directory / EMBEDDINGS_FILE))
                if stage.decoder_from_encoder:
                    _copy_encoder_to_decoder(network)
                network.writable.copy_(_compute_output_mask(name, data, stage))
        self._names: list[str] = names
        self.trained = nn.ModuleList(networks)
        self.averaged = (
            nn.ModuleList(self.network_type(config, vocabulary_size) for _ in names).requires_grad_(False).eval()
        )
        for average, network in zip(self.averaged, networks, strict=True):
            average.load_state_dict(network.state_dict() | {"embedding": network.table})
        self.pointers = nn.ModuleList(
            _build_pointers(config, data) if stage.trains_pointer else ()
        )  # Trained, and averaged.
        self.earlier = copy.deepcopy(nn.ModuleList(self._averages))

    @property
    def _averages(self) -> list[nn.Module]:
        return [*self.averaged, *self.pointers[1:]]

    def _load_from_state_dict(self, state: dict[str, torch.Tensor], prefix: str, *arguments: Any) -> None:
        """A checkpoint of format 1 has no `earlier`."""
        parts = [*(f"averaged.{index}" for index in range(len(self.averaged))), "pointers.1"]
        for index, (part, network) in enumerate(zip(parts, self.earlier, strict=False)):
            for key in network.state_dict():
                if (stored := state.get(f"{prefix}{part}.{key}")) is not None:
                    state.setdefault(f"{prefix}earlier.{index}.{key}", stored)
        super()._load_from_state_dict(state, prefix, *arguments)

    def get_initial_state(self, name: str, weights: NetworkWeights) -> dict[str, torch.Tensor]:
        """Return the state of the network `name` in `weights`, or else that of its only network."""
        return extract_state_dict(weights, name) or extract_state_dict(weights, "forward")

    def compute_loss(self, batch: Batch, language_indices: tuple[int, int], smoothing: float) -> torch.Tensor:
        if batch.pointer_batch:
            return self.pointers[0].compute_loss(batch.pointer_batch, language_indices[0])  # type: ignore[operator]
        return compute_batch_loss(self.get_network(batch.step.route.network), batch, language_indices, smoothing)

    def train(self, mode: bool = True) -> "Networks":
        if self.training != mode:  # fairseq calls this for every update, and it visits every module.
            self.training = mode
            self.trained.train(mode)
        return self

    def get_network(self, name: str, averaged: bool = False) -> Transformer:
        return (self.averaged if averaged else self.trained)[self._names.index(name)]  # type: ignore[return-value]

    def get_averages(self, earlier: bool = False) -> Averages:
        modules: list[Any] = list(self.earlier) if earlier else self._averages
        states = (pointer.state_dict() for pointer in modules[len(self._names) :])
        pointer = {name: tensor.cpu().numpy() for state in states for name, tensor in state.items()}
        return Averages(dict(zip(self._names, modules, strict=False)), pointer)

    @torch.no_grad()
    def update_averages(self, updates: int) -> None:
        if updates % ROUND_UPDATES == 0:
            weight = ROUND_UPDATES / max(ROUND_UPDATES, min(AVERAGE_WINDOW_FRACTION * updates, MAX_AVERAGE_WINDOW))
            torch._foreach_copy_(list(self.earlier.parameters()), list(nn.ModuleList(self._averages).parameters()))
            for name in self._names:
                network = self.get_network(name)
                latest = [
                    network.table if parameter is network.embedding else parameter for parameter in network.parameters()
                ]
                torch._foreach_lerp_(list(self.get_network(name, averaged=True).parameters()), latest, weight)
            if self.pointers:
                torch._foreach_lerp_(list(self.pointers[1].parameters()), list(self.pointers[0].parameters()), weight)

    def export_weights(self, score: float, faults: dict[str, str]) -> NetworkWeights:
        tensors = {
            f"{name}.{key}": tensor.cpu().numpy()
            for name in self._names
            for key, tensor in self.get_network(name, averaged=True).state_dict().items()
        }
        return NetworkWeights(tensors, serialize(self.config), score, faults)


def _build_pointers(config: NetworkConfig, data: PreparedData) -> list[PointerNetwork]:
    """Return the pointer to train and its moving average, initialised from the parent run if there is one."""
    smt_model = data.codec.smt_model
    assert smt_model
    initial_tensors = (
        extract_pointer_weights(ModelDirectory.open(data.initial_model).load_weights().tensors)
        if data.initial_model.exists()
        else {}
    )
    parts = load_word_features(initial_tensors) if initial_tensors else WordFeatures.learn(smt_model)
    network = PointerNetwork(parts, config.width, smt_model.decoders[0].config.pointer_distortion_limit)
    if initial_tensors and initial_tensors["embedding"].shape == network.embedding.shape:
        network.load_state_dict({name: torch.from_numpy(initial_tensors[name]) for name in network.state_dict()})
    return [network, copy.deepcopy(network).requires_grad_(False)]


def _compute_output_mask(name: str, data: PreparedData, stage: Stage) -> torch.Tensor:
    """Return a [2, vocabulary] mask of the tokens in each language's targets for the network `name`."""
    counts = np.zeros((2, len(data.codec.vocabulary)))
    targets: set[tuple[int, str, Form]] = set()
    for step in stage.steps:
        if step.route.network == name:
            language_index = step.route.get_language_indices(data.languages)[1]
            targets |= {(language_index, step.corpus, form) for form in (step.route.target, step.joined) if form}
    for language_index, corpus, form in targets:
        counts[language_index] += data.read_token_counts(corpus, form)
    counts[:, [EOS, *PLACEHOLDER_IDS]] += 1
    return torch.from_numpy(counts > 0)


def _load_initial_state(
    network: Transformer, state: dict[str, torch.Tensor], weights: NetworkWeights, initial_model: ModelDirectory
) -> None:
    """Layers that are shared in `state` may be separate in `network`. Parameters that it lacks are unchanged."""
    overrides = {key: weights.network[key] for key in ("shared_encoder_layers", "shared_decoder_layers", "dropout")}
    if serialize(network.config) | overrides != weights.network or len(state["embedding"]) != len(network.embedding):
        raise AnchoredError(
            f"{initial_model.directory}: its network's dimensions or vocabulary size do not match this run's; "
            "initialise from a model of the same --size and vocabulary"
        )
    for key, tensor in network.state_dict().items():
        parts = key.split(".")
        tensor.copy_(state.get(key, state.get(".".join([*parts[:3], "0", *parts[4:]]), tensor)))


def _set_embeddings(network: Transformer, vectors: np.ndarray) -> None:
    if vectors.shape != network.embedding.shape:
        raise AnchoredError(
            f"the prepared embeddings have width {vectors.shape[1]}; choose a width with --size instead"
        )
    has_vector = torch.from_numpy(vectors.any(1))
    network.embedding[has_vector] = torch.from_numpy(vectors)[has_vector]


def _copy_encoder_to_decoder(network: Transformer) -> None:
    encoder, decoder = network.encoder, network.decoder
    decoder.load_state_dict({k: v for k, v in encoder.state_dict().items() if "layers" not in k}, strict=False)
    for language_index in 1, 0:
        for source, target in zip(encoder.get_layers(language_index), decoder.get_layers(language_index), strict=False):
            target.load_state_dict(source.state_dict(), strict=False)
