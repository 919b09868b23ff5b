"""Every stored key, so that renaming a field, an attribute or a class cannot change a format unnoticed.

Where tests/stored has a file from a release, the current code writes it again. tests/stored/keys.json has the rest.
"""

import json
import shutil
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, get_args

import numpy as np
import pytest
import torch
from safetensors import safe_open
from support import DICTIONARY

from anchored_nmt.analysis.precision import Precision
from anchored_nmt.analysis.similarity import Similarity
from anchored_nmt.anchoring.transliteration import Transliteration
from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.evaluation.comparison import Comparison, System
from anchored_nmt.fileio.files import read_json
from anchored_nmt.memory.lookup import Draft
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.preparation.training_inputs import TrainingInputs
from anchored_nmt.quality.estimator import EstimatorMetadata
from anchored_nmt.quality.measures import StemCounts
from anchored_nmt.serving.alternatives import Alternatives, Word
from anchored_nmt.serving.learner import Progress
from anchored_nmt.serving.model import LanguageInfo
from anchored_nmt.speech.direct.config import SIZES, UnitConfig
from anchored_nmt.speech.direct.network import Teacher, UnitStudent
from anchored_nmt.speech.direct.scoring import Score
from anchored_nmt.speech.direct.utterances import SegmentationConfig
from anchored_nmt.speech.direct.vocoder import Vocoder
from anchored_nmt.speech.tradeoff import SpeechTradeoff, TimedPoint
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.streaming.lag import Lag
from anchored_nmt.training.budget import Budget
from anchored_nmt.training.networks import Networks
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.training.scheduler import Plan
from anchored_nmt.training.validation import Validation

STORED = Path(__file__).parent / "stored"
EXPECTED_KEYS = json.loads((STORED / "keys.json").read_text())
CHECKPOINTS = Path("checkpoints", "translate")
RECORD_TYPES = {
    "analyze precision": Precision,
    "analyze similarity": Similarity,
    "engine selection": EngineSelection,
    "evaluate": Comparison,
    "evaluate system": System,
    "lag": SpeechTradeoff,
    "lag point": TimedPoint,
    "lag values": Lag,
    "log validation": Validation,
    "quality counts": StemCounts,
    "quality metadata": EstimatorMetadata,
    "server alternatives": Alternatives,
    "server language": LanguageInfo,
    "server learning": Progress,
    "server word": Word,
    "speech cuts": SegmentationConfig,
    "speech score": Score,
    "speech units": UnitConfig,
    "transliteration": Transliteration,
}


@pytest.fixture(params=["format-2-run", "format-2-own-method"])
def stored_run(request):
    return STORED / request.param / "run"


def read_contents(path):
    """Return a JSON file's value, or a safetensors file's metadata and array names."""
    if path.suffix == ".json":
        return read_json(path)
    with safe_open(path, "numpy") as arrays:
        return {key: json.loads(value) for key, value in (arrays.metadata() or {}).items()}, sorted(arrays.keys())


def assert_same_contents(directory, expected_directory):
    paths = [*expected_directory.glob("*.json"), *expected_directory.glob("*.safetensors")]
    assert paths
    for path in paths:
        assert read_contents(directory / path.name) == read_contents(path), path.name


def load_checkpoint(run_directory):
    return torch.load(run_directory / CHECKPOINTS / "checkpoint_last.pt", weights_only=False)


def test_a_model_directory_is_written_as_it_was_stored(stored_run, tmp_path):
    model = ModelDirectory.open(stored_run)
    replace(model, directory=tmp_path / "model").write(PreparedData(stored_run / "data").codec, model.load_weights())
    assert_same_contents(tmp_path / "model", stored_run / "model")


def test_prepared_data_is_written_as_it_was_stored(stored_run, tmp_path):
    data = PreparedData(shutil.copytree(stored_run / "data", tmp_path / "data"))
    (output_directory := tmp_path / "output").mkdir()
    PreparedData.create(output_directory, data.recipe, data.size, data.network, data.codec)
    TrainingInputs.load(data).save(output_directory)
    assert_same_contents(output_directory, stored_run / "data")


def test_budgets_and_plans_keep_their_keys(stored_run, tmp_path):
    Budget(updates=10).mark_finished(tmp_path)
    assert_same_contents(tmp_path, stored_run / CHECKPOINTS)
    stored_plan = load_checkpoint(stored_run)["extra_state"]["AnchoredTranslationTask"]
    del stored_plan["seconds_per_update"]
    assert serialize(deserialize(Plan, stored_plan)) == stored_plan


def test_networks_keep_their_parameter_names(stored_run):
    data = PreparedData(stored_run / "data")
    networks = Networks(data.network, data, data.method.stages[0])
    names, stored_names = {f"networks.{name}" for name in networks.state_dict()}, load_checkpoint(stored_run)["model"]
    assert names >= stored_names.keys()
    assert all(name.startswith("networks.earlier.") for name in names - stored_names.keys())  # Absent in format-2-run.


def test_settings_and_a_custom_method_keep_their_fingerprint(monkeypatch):
    monkeypatch.syspath_prepend(STORED / "format-2-own-method")
    corpora = STORED / "format-2-run" / "mono.en", STORED / "format-2-run" / "mono.qaa"
    settings = Settings(
        corpora=corpora, langs=("en", "qaa"), dictionary=(DICTIONARY,), method="stored_method:declare_method"
    )
    assert (
        settings.compute_fingerprint()
        == read_json(STORED / "format-2-own-method" / "run" / "anchored-nmt.json")["settings"]
    )


def test_other_records_keep_their_keys():
    keys = {name: [get_args(field.type)[1] for field in fields(record)] for name, record in RECORD_TYPES.items()}
    assert keys | {"draft": [field.name for field in fields(Draft)]} == EXPECTED_KEYS["records"]


def get_speech_keys(directory):
    config = replace(SIZES["small"], width=8, heads=2, encoder_layers=1, decoder_layers=1).network
    teacher = Teacher(config, 6, 3, 2, serialize(SegmentationConfig()))
    teacher.save(directory / "teacher", 1)
    UnitStudent.from_teacher(teacher).save(directory / "student", 1)
    Vocoder(config, 6).save(directory / "vocoder")
    return {path.name: list(read_contents(path)) for path in sorted(directory.iterdir())}


def test_speech_networks_keep_their_keys(tmp_path):
    assert get_speech_keys(tmp_path) == EXPECTED_KEYS["speech"]


def get_fairseq_keys():
    """Checkpoints hold the fields of each config, and a task's state under the name of its class."""
    import fairseq_plugins  # noqa: I001  It must patch fairseq before that is imported.
    from fairseq.dataclass import FairseqDataclass
    from fairseq.tasks import TASK_REGISTRY

    def is_plugin_class(class_):
        return class_.__module__.startswith(fairseq_plugins.__name__)

    configs = list(filter(is_plugin_class, FairseqDataclass.__subclasses__()))
    configs += [subclass for config in configs for subclass in config.__subclasses__()]
    return {
        "tasks": {name: task.__name__ for name, task in TASK_REGISTRY.items() if is_plugin_class(task)},
        "configs": sorted([field.name for field in fields(config)] for config in configs),
    }


def test_fairseq_tasks_and_configs_keep_their_names():
    assert get_fairseq_keys() == EXPECTED_KEYS["fairseq"]


@dataclass
class Child:
    renamed_field: Annotated[tuple[int, float] | None, "original"] = None


@dataclass
class Parent:
    external: Annotated[int, None]
    child: Annotated[Child | None, "one"]
    children: Annotated[dict[str, Child], "many"]


def test_keys_are_independent_of_field_names():
    parent = Parent(7, Child((1, np.float64(2))), {"a": Child()})
    stored = {"one": {"original": (1, np.float64(2))}, "many": {"a": {"original": None}}}
    assert serialize(parent) == stored
    assert deserialize(Parent, stored, 7) == deserialize(Parent, json.loads(json.dumps(stored)), 7) == parent


def test_a_field_without_a_declared_key_is_an_error():
    @dataclass
    class Extended(Child):
        undeclared: int = 0

    with pytest.raises(TypeError, match="must declare its key"):
        serialize(Extended())
