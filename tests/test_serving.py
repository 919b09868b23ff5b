"""`serve`: LibreTranslate's API, access control, the page's requests, and durability after a kill."""

import io
import shutil
import signal
import socket
import threading
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI
from serving_support import HEBREW, copy_served_run, post_json, start_server
from support import read_file_lines, wait_for_condition

from anchored_nmt import AnchoredError, Translator
from anchored_nmt.serving.access import Access
from anchored_nmt.serving.model import Model
from anchored_nmt.serving.server import Server, create_app
from anchored_nmt.storage.model_directory import ModelDirectory

LOOPBACK, TOKEN = Access.from_address("127.0.0.1", "127.0.0.1", None), "a-token-for-the-tests"
REQUEST = {"q": "The dog waits.", "source": "en", "target": "qaa"}
CORRECTION = {"source": "The lion rests.", "translation": "Simo dormu nun.", "to": "qaa"}


@pytest.fixture(scope="module")
def folder(shared, prepare, toy, tmp_path_factory):
    """A shared run, in which no test saves a correction."""
    return copy_served_run("gloss", shared, prepare, toy, tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="module")
def model(folder):
    with closing(Model(folder)) as model:
        yield model


@pytest.fixture(scope="module")
def client(model):
    return create_app(model, LOOPBACK).test_client()


@pytest.fixture(scope="module")
def says(folder):
    translator = Translator.load(folder)
    return lambda line, to="qaa": translator.translate([line], to)[0]


def test_languages(client):
    assert client.get("/languages").json == [
        {"code": "en", "name": "English", "targets": ["qaa"]},
        {"code": "qaa", "name": "qaa", "targets": ["en"]},
    ]


@pytest.mark.parametrize("request_keyword", ["json", "data", "query_string"])
def test_parameters_come_in_any_form(client, says, request_keyword):
    fields = REQUEST | {"source": "EN-gb", "format": "text", "api_key": "", "alternatives": 0}
    assert client.post("/translate", **{request_keyword: fields}).json == {"translatedText": says("The dog waits.")}


def test_lists_keep_their_lines_and_report_their_languages(client, says):
    texts = ["The dog waits.\r\n\nThe cat plays.", "", "Waru suvi ke spera."]
    assert client.post("/translate", json=REQUEST | {"q": texts, "source": "auto", "alternatives": 2}).json == {
        "translatedText": [f"{says('The dog waits.')}\r\n\n{says('The cat plays.')}", "", texts[2]],
        "detectedLanguage": [
            {"language": "en", "confidence": 100},
            {"language": "en", "confidence": 0},
            {"language": "qaa", "confidence": 100},
        ],
        "alternatives": [[], [], []],
    }
    response = client.post("/translate", data={"q": "Waru spera.", "source": "auto", "target": "en"}).json
    assert response == {
        "translatedText": says("Waru spera.", "en"),
        "detectedLanguage": {"language": "qaa", "confidence": 100},
    }
    assert client.post("/translate", json=REQUEST | {"target": "en"}).json == {"translatedText": "The dog waits."}


def test_html_keeps_its_markup(client):
    page = '<p class="dog">The <b>dog</b> waits &lt;é&gt;.</p><script>dog()</script>'
    text = client.post("/translate", json=REQUEST | {"q": page, "format": "html"}).json["translatedText"]
    assert text.startswith('<p class="dog"><b>Waru</b> ') and text.endswith("</p><script>dog()</script>")
    assert "&lt;é&gt;" in text


@pytest.mark.parametrize(
    ("changes", "status", "error"),
    [
        ({"q": ""}, 400, "Invalid request: missing q parameter"),
        ({"q": []}, 400, "Invalid request: missing q parameter"),
        ({"source": None}, 400, "Invalid request: missing source parameter"),
        ({"target": "fr"}, 400, "fr is not supported"),
        ({"source": "-"}, 400, "- is not supported"),
        ({"format": "pdf"}, 400, "pdf format is not supported"),
        ({"alternatives": "two"}, 400, "Invalid request: alternatives parameter is not a number"),
        ({"q": ["dog", 1]}, 400, "Invalid request: q parameter is not text"),
        ({"q": "\ud800"}, 400, "Invalid request: q parameter is not text"),
        ({"q": "dog " * 250_000}, 413, "Invalid request: over 1,000,000 bytes, which is the limit; send it in parts"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors(client, changes, status, error):
    response = client.post("/translate", json=REQUEST | changes)
    assert (response.status_code, response.json) == (status, {"error": error})


@pytest.mark.parametrize("body", ["[1]", "{", "[" * 100_000], ids=len)
def test_a_body_that_is_no_json_object(client, body):
    assert client.post("/translate", data=body, mimetype="application/json").json == {"error": "Invalid JSON format"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "localhost.example.org:5000"},
        {"Origin": "http://example.org"},
        {"Origin": "null"},
        {"Origin": "http://localhost:8000"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_hosts_and_sites_save_nothing(client, folder, headers):
    assert client.post("/api/corrections", data=CORRECTION, headers=headers).status_code == 403
    assert client.delete("/api/corrections", data=CORRECTION, headers=headers).status_code == 403
    assert not (folder / "model" / "memory.sqlite").exists()


@pytest.mark.parametrize("host", ["localhost:5000", "127.0.0.1:80", "[::1]:5000"])
def test_loopback_host_names_are_accepted(client, host):
    headers = {"Host": host, "Origin": f"http://{host.removesuffix(':80')}"}
    assert client.post("/translate", json=REQUEST, headers=headers).status_code == 200


def test_any_other_address_needs_a_token(model):
    access = Access.from_address("0.0.0.0", "0.0.0.0", None)  # Nothing listens there: the test client has no socket.
    assert access.token != Access.from_address("0.0.0.0", "0.0.0.0", "").token and LOOPBACK.token is None
    client = create_app(model, access).test_client()
    for key in {}, {"api_key": "é"}, {"api_key": None}:
        assert client.post("/translate", json=REQUEST | key).json == {"error": "Invalid API key"}
    assert client.get("/api/state").status_code == client.post("/api/corrections", data=CORRECTION).status_code == 403
    assert client.post("/translate", data=REQUEST | {"api_key": access.token}).status_code == 200
    assert client.get("/api/state", headers={"Authorization": f"Bearer {access.token}"}).status_code == 200
    assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]


def test_refusals_come_before_the_model_is_opened(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(AnchoredError, match="in use"):
        Server(tmp_path, "127.0.0.1", listener.getsockname()[1], None, "auto", "utf-8", None)
    with pytest.raises(AnchoredError, match="at least 16"):
        Server(tmp_path, "127.0.0.1", 0, "secret", "auto", "utf-8", None)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", b"%PDF-1.7", "a PDF file"),
        ("a.docx", b"The dog.", "a.docx"),
        ("a.txt", b"caf\xe9", "save it as UTF-8"),
        ("a.txt", "".join(f"Dog {number}\n" for number in range(5_001)).encode(), "up to 5,000 paragraphs"),
    ],
    ids=["pdf", "docx", "encoding", "long"],
)
def test_a_refused_document_reports_the_cause(client, name, data, cause):
    response = client.post("/api/drafts", data={"file": (io.BytesIO(data), name), "to": "qaa"})
    assert response.status_code == 400 and cause in response.json["error"]


def test_an_alternative_replaces_its_word(model):
    alternatives = model.find_alternatives("The dog waits near the river.", "Waru suvi spera.", "qaa")
    words = {word.source: word for word in alternatives.words}

    def apply_option(word, option):
        assert option in words[word].options[1:]
        return "".join(option if index == words[word].part else part for index, part in enumerate(alternatives.parts))

    assert apply_option("dog", "Waruri ") == "Waruri suvi spera."
    assert apply_option("near", " ke") == "Waru suvi spera ke."


_TEXTS = st.lists(st.sampled_from([*"水'’.« \u200b\u0301-", " dog", " Waru", " don't", " spera", "12", " ke", "<b>"]))


@settings(max_examples=60)
@given(_TEXTS.map("".join), _TEXTS.map("".join))
def test_the_parts_are_the_translation(model, source, translation):
    alternatives = model.find_alternatives(source, translation, "qaa")
    assert "".join(alternatives.parts) == unicodedata.normalize("NFC", translation)
    assert all(alternatives.parts[word.part] == word.options[0] for word in alternatives.words)
    assert len({word.part for word in alternatives.words}) == len(alternatives.words)


def test_with_no_smt_model_the_dictionary_gives_the_alternatives(shared, prepare, toy, tmp_path):
    run, (waru, kanu) = copy_served_run("hebrew", shared, prepare, toy, tmp_path), "waru kanu".translate(HEBREW).split()
    with closing(Model(run)) as model:
        assert [word.options for word in model.find_alternatives("dogs", waru, "qaa").words] == [[waru, kanu]]
        assert [language.direction for language in model.languages] == ["ltr", "rtl"]
        assert model.learner is None


def test_learning_switches_models_and_keeps_one_memory(folder, tmp_path):
    run = shutil.copytree(folder, tmp_path / "run")
    with closing(Model(run)) as model:
        client = create_app(model, LOOPBACK).test_client()
        assert "nothing to learn" in client.post("/api/learn").json["error"]
        for verb, other in ("waits", "spera"), ("plays", "ludi"), ("walks", "gado"):
            model.save_correction(f"The zebra {verb}.", f"Zibo {other}.", "qaa")
        assert "zibo" not in model.translate(["The zebra jumps."], "qaa")[0].lower()
        assert client.post("/api/learn").json["learning"]["running"]
        model.save_correction(**CORRECTION)
        while (progress := client.get("/api/state").json["learning"])["running"]:
            time.sleep(0.2)
        assert progress["error"] is None
        assert "zibo" in model.translate(["The zebra jumps."], "qaa")[0].lower()
        model.save_correction("The cow rests.", "Mumo dormu nun.", "qaa")
    with closing(Model(run)) as restarted:
        assert "zibo" in restarted.translate(["The zebra jumps."], "qaa")[0].lower()
    for run_directory in run, run / "learnt":
        translations = Translator.load(run_directory).translate(["The lion rests.", "The cow rests."], "qaa")
        assert translations == ["Simo dormu nun.", "Mumo dormu nun."]
    other = shutil.copytree(run, tmp_path / "other", symlinks=True)
    with closing(Model(other)) as model:  # With every correction deleted, relearning removes their words.
        client = create_app(model, LOOPBACK).test_client()
        for entry in ModelDirectory.open(other).memory.read_entries():
            request_body = {"source": entry.pair[0], "to": "qaa"}
            assert client.delete("/api/corrections", json=request_body).json == {"removed": entry.pair[1]}
        assert client.delete("/api/corrections", json=request_body).status_code == 404
        client.post("/api/learn")
        while client.get("/api/state").json["learning"]["running"]:
            time.sleep(0.2)
        assert "zibo" not in model.translate(["The zebra waits."], "qaa")[0].lower()
        assert not (other / "learnt").exists()
    with (run / "model" / "languages.json").open("a") as stream:  # As if the run had been trained further.
        stream.write(" ")
    with closing(Model(run)) as changed:
        assert "zibo" not in changed.translate(["The zebra jumps."], "qaa")[0].lower()


def test_a_published_client_and_twenty_concurrent_requests(folder, toy, says):
    queries = [(line, "en", "qaa") for line in read_file_lines(toy / "test.en")[:30]]
    queries += [(line, "qaa", "en") for line in read_file_lines(toy / "test.qaa")[:30]]
    with start_server(folder, "--token", TOKEN) as server, ThreadPoolExecutor(20) as clients:
        assert server.url.endswith(f"/#token={TOKEN}")
        api = LibreTranslateAPI(server.url.partition("#")[0], TOKEN)
        assert [language["code"] for language in api.languages()] == ["en", "qaa"]
        assert list(clients.map(lambda query: api.translate(*query), queries)) == [says(q, to) for q, _, to in queries]
        server.send_signal(signal.SIGINT)
        assert server.wait() == 0 and not server.stderr.read()


def test_a_kill_during_saves_loses_no_confirmed_correction(folder, tmp_path):
    run, confirmed, numbers = shutil.copytree(folder, tmp_path / "run"), [], count()

    def save_corrections(url):
        with suppress(OSError, HTTPException):
            for number in numbers:
                post_json(f"{url}api/corrections", source=f"Dog {number}.", translation=f"Nun {number}.", to="qaa")
                confirmed.append(number)

    with start_server(run) as server:
        threads = [threading.Thread(target=save_corrections, args=[server.url]) for _ in range(4)]
        for thread in threads:
            thread.start()
        wait_for_condition(server, lambda: len(confirmed) >= 30)
    for thread in threads:
        thread.join()
    translations = Translator.load(run).translate([f"Dog {number}." for number in confirmed], "qaa")
    assert translations == [f"Nun {number}." for number in confirmed]
