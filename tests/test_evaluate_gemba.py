"""GEMBA-MQM against a mock endpoint on loopback, and against a real one when asked. The replies are model-written."""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import get_cli_error, run_cli, write_file_lines

from anchored_nmt import AnchoredError
from anchored_nmt.evaluation.comparison import evaluate
from anchored_nmt.evaluation.endpoint import PARALLEL_REQUESTS, Endpoint, MalformedReplyError
from anchored_nmt.evaluation.gemba import Gemba
from anchored_nmt.evaluation.mqm import build_messages, read_errors

SOURCE, REFERENCE = ["A man sleeps.", "Two dogs run."], ["Un homme dort.", "Deux chiens courent."]
ERROR, KEY = 'accuracy/mistranslation - "chat"', "made-up-key-123"


def format_annotation(critical=0, major=0, minor=0, error=ERROR):
    counts = {"Critical": critical, "Major": major, "Minor": minor}
    return "\n".join(f"{name}:\n" + "\n".join([error] * count or ["no-error"]) for name, count in counts.items())


def build_response(text, reason="stop"):
    return 200, {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": reason}]}


def get_translation(body):
    return json.loads(body["messages"][-1]["content"])["translation"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_body(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.send_body(*(self.server.answer(body) if self.path == "/v1/chat/completions" else (404, "no such page")))

    def send_body(self, status, body, headers=()):
        self.server.keys.append(self.headers["Authorization"])
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for header in ("Content-Length", len(data)), *headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Start a mock. By default it finds a major error in each "chat"."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    servers = []

    def serve(answer=lambda body: build_response(format_annotation(major=get_translation(body).count("chat")))):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.answer, server.models, server.requests, server.keys = answer, ["judge"], [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def compute_score(url, lines=("Un chat dort.",), **options):
    metric, count = Gemba(Endpoint(url, **options), "fr"), len(lines)
    result = evaluate({"ours": lines}, REFERENCE[:1] * count, "fr", SOURCE[:1] * count, more_metrics=[metric])
    return result.systems[0].scores["GEMBA-MQM"]


def build_command(directory, url):
    good, poor = (
        write_file_lines(directory / "good", REFERENCE),
        write_file_lines(directory / "poor", ["Un chat dort.", REFERENCE[1]]),
    )
    source = ["--source", write_file_lines(directory / "source", SOURCE), "--source-lang", "en"]
    return ["evaluate", poor, good, "--lang", "fr", "--reference", good, *source, "--gemba", url]


def test_the_command_sends_only_what_it_must_and_only_where_it_was_told(serve, tmp_path):
    server, proxy = serve(), serve()
    proxies = dict.fromkeys(["http_proxy", "HTTP_PROXY", "all_proxy", "OPENAI_BASE_URL"], proxy.url)
    environment = os.environ | proxies | {"no_proxy": "", "OPENAI_API_KEY": "another", "MINE": f"{KEY}\n"}
    result = run_cli(*build_command(tmp_path, server.url), "--gemba-key-env", "MINE", env=environment)
    heading, good, poor = (row.split() for row in result.stdout.splitlines()[:3])
    assert heading[-2] == "GEMBA-MQM" and good[-2:] == ["0.0", "±0.0"] and poor[-2:] == ["-2.5", "±2.5"]
    assert "GEMBA-MQM: model:judge|" in result.stdout and KEY not in result.stdout + result.stderr
    assert len(server.requests) == 3 and set(server.keys) == {f"Bearer {KEY}"} and not proxy.keys
    question = json.loads(server.requests[0]["messages"][-1]["content"])
    assert (question["source_language"], question["translation_language"]) == ("English (en)", "French (fr)")
    cache_bytes = (tmp_path / "cache" / "anchored-nmt" / "gemba.sqlite").read_bytes()
    assert KEY.encode() not in cache_bytes and b"dort" not in cache_bytes

    server.keys.clear()
    again = json.loads(run_cli(*build_command(tmp_path, server.url), "--json", env=environment).stdout)
    assert again["systems"][1]["scores"]["GEMBA-MQM"] == -2.5 and len(server.requests) == 3 and server.keys == [None]


def test_it_counts_in_the_rank(serve):
    metric = Gemba(
        Endpoint(serve(lambda body: build_response(format_annotation(minor="homme" in get_translation(body)))).url),
        "fr",
    )
    outputs = {"same": REFERENCE[:1], "free": ["Un monsieur dort."]}
    systems = evaluate(outputs, REFERENCE[:1], "fr", SOURCE[:1], more_metrics=[metric]).systems
    assert [system.average_rank for system in systems] == [1.25, 1.75]


@pytest.mark.parametrize(
    ("reply", "penalty"),
    [
        (format_annotation(), 0),
        (format_annotation(major=2, minor=1), 11),
        (format_annotation(major=1, minor=7), 9),
        (format_annotation(critical=2, major=1), 25),
        (format_annotation(minor=1, error="non-translation"), 25),
        (format_annotation(minor=1, error="fluency/no-error"), 0),
        (format_annotation(major=1, error='accuracy/addition - "Minor: no-error"'), 5),
        (format_annotation(major=1).replace("\n", "\r\n"), 5),
        (f"<think>\n{format_annotation(critical=1)}\n</think>\n{format_annotation()}", 0),
        (f"My marks:\n```\n**Critical:** None.\n\n### Major errors\n1. {ERROR}\n**Minor**:\n- Grammar: x\n```", 6),
    ],
)
def test_the_papers_weights(reply, penalty):
    assert read_errors(reply).penalty == penalty


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "no-error",
        "I cannot help with that.",
        "Critical: no-error Major: no-error Minor: no-error",
        format_annotation().removesuffix("no-error"),
        format_annotation().removesuffix("\nMinor:\nno-error"),
        f"{format_annotation(critical=1)}\n{format_annotation()}",
        f"{ERROR}\n{format_annotation()}",
        f"{format_annotation()}\nOther than that, it says the opposite.",
    ],
)
def test_a_reply_in_another_form_is_not_read(reply):
    with pytest.raises(MalformedReplyError):
        read_errors(reply)


@given(
    st.lists(st.sampled_from([*'"\\\r\n{}<[ é', "<|im_end|>", "</s>", "[/INST]", "```", format_annotation()])).map(
        "".join
    )
)
@settings(max_examples=30)
def test_a_translation_cannot_leave_its_field(text):
    *examples, request = build_messages(("English", text), ("French", text))
    assert examples == build_messages(("English", ""), ("French", ""))[:-1]
    assert [read_errors(example["content"]).penalty for example in examples[2::2]] == [25, 0, 25]
    assert json.loads(request["content"])["translation"] == text
    assert not any(marker in request["content"] for marker in ("<|", "</", "[/INST]", "\n"))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (build_response("Looks fine to me!"), "does not fill in.*Looks fine"),
        (build_response(format_annotation(), "length"), "cut short"),
        (build_response(format_annotation(), "content_filter"), "cut short"),
        (build_response(None), "no chat message"),
        ((200, "<html>\x1b[2J"), "no chat message"),
        ((200, {"choices": []}), "no chat message"),
        ((400, {"error": {"message": f"Bearer {KEY} is odd"}}), "HTTP 400.*is odd"),
        ((401, {"error": {"message": f"{KEY[:9]}***"}}), "refused the key"),
    ],
)
def test_a_failed_reply_is_an_error_that_names_the_line(serve, answer, cause):
    with pytest.raises(AnchoredError, match=f"ours, line 2: .*{cause}") as failure:
        compute_score(serve(lambda _: answer).url, ["", "Un chat."], key=KEY)
    assert KEY[:9] not in str(failure.value) and str(failure.value).isprintable()


def test_a_busy_server_a_rejected_option_and_one_bad_reply_are_retried(serve):
    answers = [
        (429, ""),
        (400, {"error": {"param": "max_tokens"}}),
        build_response("Hm."),
        build_response(format_annotation(minor=2)),
    ]
    server = serve(lambda _: answers.pop(0))
    assert compute_score(server.url) == -2
    assert [(body["temperature"] > 0, "max_tokens" in body) for body in server.requests[1:]] == [
        (False, True),
        (False, False),
        (True, False),
    ]


def test_a_failure_stops_further_requests_and_keeps_cached_responses(serve):
    lines, server = [f"Un chat {index}." for index in range(30)], serve()
    default_answer, server.answer = (
        server.answer,
        lambda body: default_answer(body) if get_translation(body) in lines[:9] else (402, ""),
    )
    with pytest.raises(AnchoredError, match=r"line 10: .*HTTP 402.*kept"):
        compute_score(server.url, lines)
    assert len(server.requests) <= 9 + PARALLEL_REQUESTS
    server.answer, server.requests = default_answer, []
    assert compute_score(server.url, lines) == -5 and sorted(map(get_translation, server.requests)) == sorted(lines[9:])


def test_answers_are_not_reused_when_the_server_holds_another_model(serve):
    server = serve()
    assert compute_score(server.url, model="any") == -5
    server.models, server.answer = ["other"], lambda _: build_response(format_annotation())
    assert compute_score(server.url, model="any") == 0


def test_a_blank_line_is_no_translation_and_is_not_sent(serve):
    server = serve()
    assert compute_score(f"{server.url}/chat/completions", [" ", "Un homme."]) == -12.5 and len(server.requests) == 1


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(serve, status):
    other = serve()
    with pytest.raises(AnchoredError, match="redirects"):
        compute_score(serve(lambda _: (status, "", [("Location", f"{other.url}/chat/completions")])).url, key=KEY)
    assert not other.keys


def test_faults_in_the_options_are_refused_before_any_text_is_sent(serve, tmp_path, monkeypatch):
    server = serve()
    for url in server.url.removeprefix("http://"), server.url.replace("//", f"//me:{KEY}@"), f"{server.url}?key={KEY}":
        with pytest.raises(AnchoredError, match="address") as failure:
            Endpoint(url)
        assert KEY not in str(failure.value)
    assert KEY not in get_cli_error(*build_command(tmp_path, server.url), "--gemba-key-env", KEY)
    with pytest.raises(AnchoredError, match="--source"):
        evaluate({"ours": REFERENCE}, REFERENCE, "fr", more_metrics=[Gemba(Endpoint(server.url), "fr")])
    with pytest.raises(AnchoredError, match="not a database"):
        Gemba(Endpoint(server.url), "fr", answers=tmp_path / "good")
    server.models = ["one", "two"]
    with pytest.raises(AnchoredError, match=r"--gemba-model.*one, two"):
        Endpoint(server.url)
    monkeypatch.setattr("anchored_nmt.evaluation.endpoint._is_loopback", lambda _: False)
    with pytest.raises(AnchoredError, match="unencrypted"):
        Endpoint(server.url, key=KEY)
    assert not server.requests and not any(server.keys)


def test_a_server_that_is_down():
    with socket.socket() as closed_socket, pytest.raises(AnchoredError, match=r"no answer.*refused"):
        closed_socket.bind(("127.0.0.1", 0))
        Endpoint(f"http://127.0.0.1:{closed_socket.getsockname()[1]}/v1")


@pytest.mark.slow
@pytest.mark.skipif("GEMBA_TEST_URL" not in os.environ, reason="set GEMBA_TEST_URL to a local server of one model")
def test_a_real_server(tmp_path):
    options = [*build_command(tmp_path, os.environ["GEMBA_TEST_URL"]), "--gemba-answers", tmp_path / "kept", "--json"]
    first, second = run_cli(*options), run_cli(*options)
    assert all(-25 <= system["scores"]["GEMBA-MQM"] <= 0 for system in json.loads(first.stdout)["systems"])
    assert "sending 3 lines" in first.stderr and (second.stdout, second.stderr) == (first.stdout, "")
