"""Training a finished run for longer, through the real fairseq-train."""

import shutil
from dataclasses import replace

import pytest
import torch
from support import TINY_MODEL_FLAGS, build_input_flags, read_events, read_file_lines, read_weights, run_cli

from anchored_nmt import Translator
from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.training.batch_builder import ROUND_UPDATES
from anchored_nmt.training.published_baseline import PublishedBaseline
from anchored_nmt.training.validation import Validation


def edit_checkpoint(run, edit):
    path = run / "checkpoints" / "translate" / "checkpoint_last.pt"
    state = torch.load(path, weights_only=False)
    edit(state)
    torch.save(state, path)


def get_plan(checkpoint_state):
    return checkpoint_state["extra_state"]["AnchoredTranslationTask"]


def test_a_worse_pointer_is_not_published_though_the_mean_score_rises(default_run, toy, tmp_path):
    run = shutil.copytree(default_run, tmp_path / "run")
    model_directory = ModelDirectory.open(run)
    # Engine selection would not give these, so publishing the same checkpoint again would change the file too.
    selections = dict.fromkeys(model_directory.languages, EngineSelection(uses_pointer=True, uses_round_trips=True))
    model_directory.write(model_directory.load_codec(), replace(model_directory.load_weights(), selections=selections))
    published_weights = read_weights(run)

    def damage_pointer(state):
        get_plan(state)["best_rank"] = (-2, 0.0)
        for name, tensor in state["model"].items():
            if name.startswith("networks.pointers.0.") and tensor.is_floating_point():
                tensor.normal_(0, 1, generator=torch.Generator().manual_seed(0))

    edit_checkpoint(run, damage_pointer)
    flags = ["--width", 64, "--feed-forward", 128, "--max-tokens", 250]
    run_cli("train", *build_input_flags(toy), "--updates", 160, "--processes", 1, "--output", run, "--", *flags)
    assert read_events(run, "validation")[-1]["update"] == 160 and read_weights(run) == published_weights
    assert Translator.load(run).drafts(read_file_lines(toy / "test.en")[:1], "qaa")[0].engine == "pointer"


def test_only_real_pairs_reject_an_engine_that_is_in_use():
    incumbent = PublishedBaseline({"fr": EngineSelection(tolerance=0.3)}, {"network": 50})
    rejection = EngineSelection(scores={"glosses": 83, "network": 80}, uses_round_trips=True)
    assert incumbent.keep_engines("fr", rejection).tolerance == 0.3
    assert incumbent.keep_engines("fr", replace(rejection, uses_round_trips=False)).tolerance == 0
    assert incumbent.is_better_than(Validation(60, engine_scores={"network": 49, "pointer": 71}))
    assert not incumbent.is_better_than(Validation(40, engine_scores={"network": 51, "pointer": 29}))


@pytest.mark.slow
def test_a_run_whose_time_ran_out_is_extended_whatever_estimate_it_stored(toy, tmp_path):
    def train_for_minutes(minutes):
        options = ["--method", "unmt", "--minutes", minutes, "--processes", 1, "--output", tmp_path]
        return run_cli("train", *build_input_flags(toy), *options, "--", *TINY_MODEL_FLAGS).stderr

    assert "the time ran out at update 1," in train_for_minutes(0.01)
    assert "is finished" in train_for_minutes(0.01)
    edit_checkpoint(tmp_path, lambda state: get_plan(state).update(seconds_per_update=1000))
    train_for_minutes(0.25)
    planned_updates = read_events(tmp_path, "plan")[-1]["updates"]
    assert read_events(tmp_path, "validation")[-1]["update"] > ROUND_UPDATES and planned_updates > ROUND_UPDATES
