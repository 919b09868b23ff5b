"""An engine from another package, found by its entry point, through each interface."""

import csv
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from support import get_cli_error, read_file_lines, run_cli, write_file_lines

from anchored_nmt import Translator
from anchored_nmt.serving.access import Access
from anchored_nmt.serving.model import Model
from anchored_nmt.serving.server import create_app

STORED = Path(__file__).parent / "stored"
PLUGIN = '''
from anchored_nmt.engines.protocol import Alignment, Hypothesis


class MirrorEngine:
    """Writes each word backwards, and the words in reverse order."""

    name = "mirror"

    def __init__(self, context, source_language):
        pass

    def translate_batch(self, sentences, options):
        return [self.translate_sentence(sentence.text.rstrip(".").lower().split()) for sentence in sentences]

    def translate_sentence(self, source):
        target = [word[::-1] for word in reversed(source)]
        links = [(index, len(source) - 1 - index) for index in range(len(source))]
        return Hypothesis(" ".join(target) + ".", Alignment(source, target, links))
'''


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A stored model, with the plugin installed."""
    metadata = tmp_path / "site" / "mirror_engine-1.0.dist-info"
    metadata.mkdir(parents=True)
    write_file_lines(metadata / "METADATA", ["Metadata-Version: 2.1", "Name: mirror-engine", "Version: 1.0"])
    write_file_lines(metadata / "entry_points.txt", ["[anchored_nmt.engines]", "mirror = mirror_engine:MirrorEngine"])
    (tmp_path / "site" / "mirror_engine.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path / "site")
    return shutil.copytree(STORED / "format-2-run" / "run" / "model", tmp_path / "model")


def test_translate_restores_tags_by_the_engines_alignment_and_checks_its_output(model):
    flags = ["--to", "qaa", "--engine", "mirror", "--json"]
    draft = json.loads(run_cli("translate", model, *flags, stdin="The <b>king</b> helps 12 dogs.\n").stdout)
    assert (draft["text"], draft["engine"]) == ("sgod 21 spleh <b>gnik</b> eht.", "mirror")
    assert any("12" in doubt for doubt in draft["doubts"]) and not any("king" in doubt for doubt in draft["doubts"])


def test_review_writes_the_plugin_engines_drafts(model, tmp_path):
    source, sheet = write_file_lines(tmp_path / "source.txt", ["The dog waits."]), tmp_path / "sheet.csv"
    run_cli("review", model, source, "--to", "qaa", "--engine", "mirror", "--output", sheet)
    assert list(csv.reader(read_file_lines(sheet)))[1][:2] == ["The dog waits.", "stiaw god eht."]


def test_the_server_uses_the_plugin_engine(model):
    with closing(Model(model, engine="mirror")) as served:
        client = create_app(served, Access.from_address("localhost", "127.0.0.1", None)).test_client()
        response = client.post("/translate", json={"q": "The dog waits.", "source": "en", "target": "qaa"})
    assert response.json["translatedText"] == "stiaw god eht."


def test_a_named_engine_has_no_fallback_or_memory(model):
    Translator.load(model).correct("The dog waits.", "Remembered.", "qaa")
    drafts = {
        name: Translator.load(model, engine=name).drafts(["The dog waits."], "qaa")[0]
        for name in (None, "network", "pointer", "glosses", "word-by-word")
    }
    assert [draft.engine for draft in drafts.values()] == ["memory", "network", "pointer", "glosses", "word by word"]
    assert drafts["word-by-word"].text == "The waru spera." != drafts["network"].text


def test_an_unknown_or_absent_engine_is_refused(model):
    assert "choose from glosses, mirror, network" in get_cli_error(
        "translate", model, "--to", "qaa", "--engine", "moses"
    )
    assert "no pointer" in get_cli_error("translate", STORED / "format-1", "--to", "qaa", "--engine", "pointer")
