"""Supervised quality estimation: an ensemble of small networks and a ridge regression on n-grams."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save
from scipy.optimize import nnls

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import create_directory, open_bytes, read_json, write_json
from anchored_nmt.model.devices import choose_device
from anchored_nmt.quality.encoder import PairEncoder
from anchored_nmt.quality.examples import Examples
from anchored_nmt.quality.features import FeatureExtractor
from anchored_nmt.quality.network import QualityNetwork
from anchored_nmt.quality.ridge import fit_ridge
from anchored_nmt.storage.schema import deserialize, serialize

logger = logging.getLogger(__name__)

FORMAT = 1
METADATA_FILE, _ARRAYS_FILE = "quality.json", "quality.safetensors"
MIN_LABELS, MAX_LINES = 20, 200_000
_FOLDS = 5


@dataclass(frozen=True)
class EstimatorMetadata:
    encoder: Annotated[str | None, "encoder"]
    is_document_level: Annotated[bool, "documents"]  # Whether the labels were of documents.
    min_label: Annotated[float, "lowest"]  # Scores are clipped to the range of the labels.
    max_label: Annotated[float, "highest"]
    ensemble_weights: Annotated[list[float], "blend"]  # For the networks' mean and the regression; then the bias.
    pearson: Annotated[float, "pearson"]  # By cross-validation.


class Estimator:
    def __init__(self, metadata: EstimatorMetadata, arrays: dict[str, np.ndarray], device: str = "auto") -> None:
        self.metadata, self._arrays, self._device = metadata, arrays, device

    @classmethod
    def fit(
        cls,
        examples: Examples,
        labels: Sequence[float] | np.ndarray,
        *,
        encoder: str | None = None,
        device: str = "auto",
        seed: int = 1,
    ) -> "Estimator":
        values, torch_device = np.asarray(labels, float), choose_device(device)
        _validate_labels(examples, values)
        if encoder and Path(encoder).exists():
            encoder = str(Path(encoder).resolve())
        arrays: dict[str, np.ndarray] = {}
        inputs, blocks = FeatureExtractor(
            arrays, PairEncoder(encoder, device) if encoder else None, learn=True
        ).extract_features(examples)
        targets, rng = ((values - values.mean()) / values.std()).astype(np.float32), np.random.default_rng(seed)
        folds, scores = np.array_split(rng.permutation(len(values)), _FOLDS), np.zeros((len(values), 2))
        weights, scores[:, 1] = fit_ridge(blocks, targets, folds)
        arrays |= {f"ridge.{index}": array for index, array in enumerate(weights)}
        for index, held_out in enumerate(folds):
            logger.info("Training network %d of %d.", index + 1, _FOLDS)
            with torch.random.fork_rng(
                [torch_device] if torch_device.type == "cuda" else []
            ):  # By default it starts every GPU.
                torch.manual_seed(seed * _FOLDS + index)
                network = QualityNetwork(inputs).to(torch_device)
                scores[held_out, 0] = network.fit(inputs, targets, held_out, rng)
            arrays |= {f"network.{index}.{name}": tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
        coefficients = nnls(scores - scores.mean(0), values - values.mean())[0]
        pearson = float(np.corrcoef(scores @ coefficients, values)[0, 1]) if coefficients.any() else 0.0
        ensemble_weights = [*coefficients.tolist(), float(values.mean() - scores.mean(0) @ coefficients)]
        documents = bool((examples.documents.lengths > 1).any())
        return cls(
            EstimatorMetadata(encoder, documents, float(values.min()), float(values.max()), ensemble_weights, pearson),
            arrays,
            device,
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> "Estimator":
        directory = Path(path)
        metadata = read_json(directory / METADATA_FILE)
        try:
            if metadata["format"] > FORMAT:
                raise AnchoredError(f"{directory}: its format is from a later release; upgrade")
            with open_bytes(directory / _ARRAYS_FILE) as stream:
                return cls(deserialize(EstimatorMetadata, metadata), load(stream.read()), device)
        except (KeyError, TypeError, SafetensorError) as error:
            raise AnchoredError(f"{directory}: damaged; restore it from a copy") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        with create_directory(Path(path)) as directory:
            write_json(directory / METADATA_FILE, {"format": FORMAT} | serialize(self.metadata), indent=2)
            (directory / _ARRAYS_FILE).write_bytes(save(self._arrays))

    def score(self, examples: Examples) -> list[float]:
        """A label for each document, which by default is a line."""
        return [score for block in examples.iter_blocks() for score in self._score_block(block)]

    @cached_property
    def _features(self) -> FeatureExtractor:
        return FeatureExtractor(
            self._arrays, PairEncoder(self.metadata.encoder, self._device) if self.metadata.encoder else None
        )

    def _score_block(self, examples: Examples) -> list[float]:
        metadata, (inputs, blocks) = self.metadata, self._features.extract_features(examples)
        network, scores = QualityNetwork(inputs).to(choose_device(self._device)), []
        for index in range(_FOLDS):
            state = {name: torch.tensor(self._arrays[f"network.{index}.{name}"]) for name in network.state_dict()}
            network.load_state_dict(state)
            scores.append(network.predict(inputs, np.arange(len(examples.documents))))
        ridge = np.sum([block @ self._arrays[f"ridge.{index}"] for index, block in enumerate(blocks)], 0)
        blended = (
            metadata.ensemble_weights[0] * np.mean(scores, 0)
            + metadata.ensemble_weights[1] * ridge
            + metadata.ensemble_weights[2]
        )
        return blended.clip(metadata.min_label, metadata.max_label).tolist()


def _validate_labels(examples: Examples, labels: np.ndarray) -> None:
    if labels.shape != (len(examples.documents),) or not np.isfinite(labels).all():
        raise ValueError(f"labels must be {len(examples.documents)} finite numbers, one for each document")
    if len(labels) < MIN_LABELS:
        raise AnchoredError(f"{len(labels)} labels are too few to learn from; give {MIN_LABELS}, or better thousands")
    if len(examples.sources) > MAX_LINES:
        raise AnchoredError(f"over {MAX_LINES:,} lines to learn from; give a sample of them")
    if labels.min() == labels.max():
        raise AnchoredError("every label is the same, so there is nothing to learn; check the file of labels")
