"""Declaring methods, changing them by flag, and logging their steps."""

import json
import math
import os
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import (
    TINY_MODEL_FLAGS,
    build_input_flags,
    get_cli_error,
    get_prepared_commands,
    read_events,
    read_file_lines,
    run_checked,
    run_cli,
    run_program,
    translate_phrase_based,
    translate_word_by_word,
    write_file_lines,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from anchored_nmt import AnchoredError, Translator
from anchored_nmt.codec.form import Form, Route
from anchored_nmt.training import methods
from anchored_nmt.training.batch_builder import BatchBuilder
from anchored_nmt.training.custom_methods import load_custom_method
from anchored_nmt.training.names import METHODS
from anchored_nmt.training.overrides import override_noise, override_step_weights
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.training.recipe import Recipe
from anchored_nmt.training.steps import Input, Step

LANGUAGES = ("en", "qaa")
(EXAMPLE,) = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/explanation/methods.md").read_text(), re.S
)
FLAGS_WITHOUT_WIDTH = TINY_MODEL_FLAGS[2:]  # Mapped embeddings fix the width.
AT = methods.declare_anchored_training(*LANGUAGES)
(STAGE,), (VIEW,) = AT.stages, AT.routes


def read_scalars(directory):
    accumulator = EventAccumulator(str(directory)).Reload()
    return {
        tag: {point.step: point.value for point in accumulator.Scalars(tag)} for tag in accumulator.Tags()["scalars"]
    }


@pytest.fixture
def declare(monkeypatch):
    """Load a declaration as a custom method."""

    def declare(method):
        monkeypatch.setattr(sys.modules["__main__"], "mine", lambda s, t: method, raising=False)
        return load_custom_method("__main__:mine", LANGUAGES)

    return declare


def test_the_help_lists_every_method():
    assert tuple(methods.DECLARATIONS) == METHODS


@pytest.mark.parametrize("name", METHODS)
def test_a_user_could_have_declared_any_builtin_method(declare, name):
    builtin_method = Recipe(languages=LANGUAGES, method=name).build_method()
    assert declare(builtin_method) == builtin_method


def test_gloss_translates_both_ways_as_the_default_methods_decoder_does(toy, prepare, tmp_path):
    # Too small for the default method to hold any sentence out, so that both learn from the same text.
    corpora = tuple(
        write_file_lines(tmp_path / f"mono.{code}", read_file_lines(toy / f"mono.{code}")[:99]) for code in LANGUAGES
    )
    run_cli("train", *build_input_flags(tmp_path), "--method", "gloss", "--output", tmp_path / "run")
    assert json.loads((tmp_path / "run" / "model" / "model.json").read_text())["backend"] is None
    translator, codec = Translator.load(tmp_path / "run"), prepare(corpora=corpora).data.codec
    for source, target in LANGUAGES, LANGUAGES[::-1]:
        text = read_file_lines(toy / f"test.{source}")
        assert translator.translate(text, target) == translate_phrase_based(codec, text, source)
        assert translator.translate(text, target) != translate_word_by_word(codec, text, source)


def test_the_example_in_the_docs_trains_resumes_and_is_never_imported_from_the_run(toy, tmp_path):
    working_directory, directory, decoy_module = tmp_path / "home", tmp_path / "run", tmp_path / "my_methods.py"
    working_directory.mkdir()
    (working_directory / "my_methods.py").write_text(EXAMPLE)
    decoy_module.write_text("raise SystemExit('imported')")
    options = [*build_input_flags(toy), "--method", "my_methods:denoise_first", "--processes", 1, "--output", directory]
    printed = run_cli(
        "prepare", *options, "--updates", 8, "--", *FLAGS_WITHOUT_WIDTH, cwd=working_directory
    ).stdout.splitlines()
    run_options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}}
    for command in printed:
        run_checked(*shlex.split(command), **run_options)
    assert run_cli("translate", directory, "--to", "en", stdin="waru\n", **run_options).stdout.strip()
    run_cli("report", directory, **run_options)
    assert (
        "Resuming"
        in run_cli("train", *options, "--updates", 10, "--", *FLAGS_WITHOUT_WIDTH, cwd=working_directory).stderr
    )
    validated = [(event["stage"], event["update"]) for event in read_events(directory, "validation")]
    assert validated == [("denoise", 2), ("translate", 6), ("translate", 8)]
    assert PreparedData(directory / "data").method.stages[0].noise.drop_share == 0.3
    (working_directory / "my_methods.py").write_text(EXAMPLE.replace("drop_share=0.3", "drop_share=0.25"))
    assert "other settings (--method)" in get_cli_error(
        "train", *options, "--updates", 10, "--", *FLAGS_WITHOUT_WIDTH, cwd=working_directory
    )


def test_pairs_and_pretraining_are_added_to_a_custom_method(declare):
    additions = {"languages": LANGUAGES, "pretrain": "acp", "parallel_pairs": 9}
    method = Recipe(method="__main__:mine", custom_method=declare(AT), **additions).build_method()
    assert [stage.steps[-1].input for stage in method.stages] == [Input.MASKED, Input.PAIRED]


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("no_such_module:mine", "no module no_such_module; put it in the working directory"),
        ("json:mine", "has no function mine"),
        ("operator:add", "it returned a str"),
        ("mine.py", "or give MODULE:FUNCTION"),
    ],
)
def test_a_method_that_cannot_be_found(prepare, reference, message):
    with pytest.raises(AnchoredError, match=message):
        prepare(method=reference)


def replace_stage(**changes):
    return replace(AT, stages=(replace(STAGE, **changes),))


def append_step(*arguments, **options):
    return replace_stage(steps=(*STAGE.steps, Step(*arguments, **options)))


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (replace(AT, tokeniser="letters"), "value 'letters' - at `..tokeniser`; docs/explanation/methods.md lists"),
        (replace(AT, stages=STAGE), "Expected `array`, got `object` - at `..stages`"),
        (replace(AT, embeddings="composed"), "composed embeddings need"),
        (replace(AT, embeddings="mapped"), "mapped embeddings need"),
        (replace(AT, dictionary="unused"), "anchored forms need"),
        (replace(methods.declare_unmt(*LANGUAGES), dictionary="mapping"), 'needs embeddings="mapped"'),
        (replace(AT, routes=()), "give it routes"),
        (replace(AT, routes=(replace(VIEW, network="froward"),)), "uses the network froward"),
        (replace(AT, stages=(STAGE, STAGE)), "its own one-word name"),
        (methods.declare_anchored_training("en", "fr"), "the two language codes"),
        (replace_stage(name="../up"), "its own one-word name"),
        (replace_stage(share=0), "a share above 0"),
        (replace_stage(round_trips=()), "give it round_trips"),
        (replace_stage(round_trips=((replace(VIEW, source=Form("en")), VIEW.reversed()),)), "no step reads en,"),
        (replace_stage(steps=STAGE.steps[2:]), "add a noised step"),
        (append_step(VIEW, Input.DECODED), "needs a `via`"),
        (append_step(VIEW, Input.DECODED, via=VIEW), "must translate qaa into en"),
        (append_step(VIEW, Input.NOISED), "one language"),
        (append_step(VIEW, Input.GLOSSED), "glosses need"),
        (append_step(VIEW, Input.PAIRED), "--parallel"),
        (append_step(Route("spare", Form("en"), Form("en")), Input.NOISED), "spare is in none"),
    ],
)
def test_an_invalid_declaration_is_refused(declare, method, message):
    with pytest.raises(AnchoredError, match=f"--method __main__:mine: .*{message}"):
        declare(method)


def test_noise_flags_change_the_batches(prepare):
    data = prepare(method="at", pretrain="acp").data

    def build_batches(stage_index, **noise):
        stage = override_noise(
            override_step_weights(data.method.stages[stage_index], data.method, "decoded=0 noised=1"),
            data.method,
            **noise,
        )
        return BatchBuilder(data=data, stage=stage, max_tokens=400, batches_per_update=1, seed=1).build_round(
            0, 0, None
        )

    def compute_kept_fraction(batches):
        return sum(len(batch.source.tokens) for batch in batches) / sum(len(batch.target.tokens) for batch in batches)

    assert all(list(batch.source) == list(batch.target) for batch in build_batches(1, drop_share=0, shuffle_distance=0))
    assert not any(list(batch.source) == list(batch.target) for batch in build_batches(1, drop_share=0))
    assert compute_kept_fraction(build_batches(1, drop_share=0.5)) == pytest.approx(0.5, abs=0.05)
    assert np.mean([batch.masked.mean() for batch in build_batches(0, mask_share=0.6)]) == pytest.approx(0.6, abs=0.05)


def test_a_weight_is_set_for_a_kind_of_step_or_for_one():
    stage = override_step_weights(STAGE, AT, "noised=0:2,1:0 decoded.forward.en*>qaa=5")
    assert [step.weight.get_value(0.25) for step in stage.steps] == [1.5, 1.5, 5, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("glossed=1", r"with STEPS from noised, noised\.forward\.en\*>en\*, "),
        ("noised", "give STEPS=SCHEDULE"),
        ("noised=much", "give a number"),
        ("noised=0:1,2", "give a number"),
        ("noised=-1", "values of 0 or more"),
        ("noised=nan", "values of 0 or more"),
        ("noised=0.5:1,0.2:0", "progress rises"),
        ("noised=0:1,50:0", "within 0 to 1"),
        ("decoded=0", "no step has any weight at progress 0.8"),
    ],
)
def test_bad_step_weights(text, message):
    with pytest.raises(AnchoredError, match=message):
        override_step_weights(STAGE, AT, text)


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ({"drop_share": 1.5}, "--drop-share 1.5: drop_share must be between 0 and 1"),
        ({"shuffle_distance": math.inf}, "--shuffle-distance inf: "),
        ({"mask_share": 0.2}, "--mask-share 0.2: this run has no masked step"),
    ],
)
def test_bad_noise(noise, message):
    with pytest.raises(AnchoredError, match=message):
        override_noise(STAGE, AT, **noise)


def build_one_update_flags(toy, directory):
    return [*build_input_flags(toy), "--method", "at", "--processes", 1, "--updates", 1, "--output", directory / "run"]


def test_a_bad_value_reaches_the_user_as_one_line(toy, tmp_path):
    options = build_one_update_flags(toy, tmp_path)
    assert get_cli_error("train", *options, "--", "--drop-share", 2).startswith("error: --drop-share 2: ")


def test_tensorboard_shows_the_steps_of_every_rank_and_the_scores(toy, tmp_path):
    options = ["--method", "at", "--updates", 8, "--processes", 2, "--device", "cpu", "--output", tmp_path / "run"]
    options += ["--valid", toy / "test.en", toy / "test.qaa"]
    flags = ["--tensorboard-logdir", tmp_path / "boards", "--log-interval", 1, "--warmup-updates", 0, "--lr", 0.01]
    flags += ["--step-weights", "noised=1 noised.forward.qaa>qaa=0", "--lr-factor", "0:0.5,1:0.5"]
    run_cli("train", *build_input_flags(toy), *options, "--", *TINY_MODEL_FLAGS, *flags)
    trained = read_scalars(tmp_path / "boards" / "translate" / "train_inner")
    steps = {tag: points for tag, points in trained.items() if tag.startswith("loss/")}
    assert set(steps) == {f"loss/{step.name}" for step in STAGE.steps} - {"loss/noised.forward.qaa>qaa"}
    # Each rank has one batch an update, so `loss` is the loss of the one step, or lies between those of the two.
    by_update = {update: [points[update] for points in steps.values() if update in points] for update in range(1, 9)}
    assert {len(losses) for losses in by_update.values()} == {1, 2}
    for update, losses in by_update.items():
        assert min(losses) - 0.002 <= trained["loss"][update] <= max(losses) + 0.002
    assert trained["lr"][8] == pytest.approx(0.005)
    (validation,) = read_events(tmp_path / "run", "validation")
    validation_scalars = read_scalars(tmp_path / "boards" / "translate" / "valid")
    assert {"BLEU en>qaa", "round trip en*>qaa", "fluency en*>qaa"} < set(validation["details"])
    for name, value in {"score": validation["score"], **validation["details"]}.items():
        assert validation_scalars[name] == {8: pytest.approx(value, abs=0.001)}


def test_tensorboard_names_its_extra_when_it_is_missing(toy, tmp_path):
    options = build_one_update_flags(toy, tmp_path)
    (command,) = get_prepared_commands(*options, "--", *TINY_MODEL_FLAGS, "--tensorboard-logdir", tmp_path / "boards")
    script = "import sys; sys.modules['tensorboard'] = None; from fairseq_cli.train import cli_main; cli_main()"
    process = run_program("python", "-c", script, *command[1:])
    assert process.returncode and process.stderr.endswith("pip install '.[tensorboard]'\n")
