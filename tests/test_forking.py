"""Sharding a batch over forked processes changes nothing but the time that it takes."""

import os
import signal

import pytest
from support import read_file_lines

from anchored_nmt import Translator, translator
from anchored_nmt.forking import CAN_FORK, map_shards

pytestmark = pytest.mark.skipif(not CAN_FORK, reason="only Linux forks")


def test_each_shard_has_its_own_process_and_results_keep_their_order():
    shards, process_ids = zip(*map_shards(lambda shard: (shard, os.getpid()), "abc"), strict=True)
    assert shards == ("a", "b", "c") and process_ids[0] == os.getpid() and len(set(process_ids)) == 3


def test_the_shard_of_a_killed_child_is_repeated_in_the_parent():
    parent_id = os.getpid()

    def square_in_parent(value):
        if os.getpid() != parent_id:
            os.kill(os.getpid(), signal.SIGKILL)
        return value**2

    assert map_shards(square_in_parent, [2, 3]) == [4, 9]


def test_an_exception_in_a_child_is_raised_in_the_parent():
    with pytest.raises(ValueError, match="'x'"):
        map_shards(int, ["1", "x"])


@pytest.mark.parametrize("engine", ["network", "word by word"])
def test_sharded_drafts_equal_serial_ones(trained, toy, engine, monkeypatch):
    model, source = Translator.load(trained, device="cpu", engine=engine), read_file_lines(toy / "test.en")[:40]
    expected = model.drafts(source, "qaa", beam=1)  # This starts CTranslate2's threads, which a child lacks.
    pipeline, parent_batches = model.get_pipeline("qaa"), []
    translate = pipeline.translate
    monkeypatch.setattr(
        pipeline, "translate", lambda shard, **options: parent_batches.append(shard) or translate(shard, **options)
    )
    monkeypatch.setattr(translator, "_MIN_SHARD_CHARACTERS", 1)
    model.max_processes = 2
    assert model.drafts(source, "qaa", beam=1) == expected
    assert parent_batches == [source[:20]]
