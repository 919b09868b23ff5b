"""Small runs to serve, and the real `serve` command on a loopback port."""

import json
import re
import shutil
import urllib.request
from contextlib import contextmanager

from support import read_file_lines, start_cli, write_file_lines

from anchored_nmt.demo import DICTIONARY, LANGUAGES

HEBREW = str.maketrans("abdefghijklmnoprstuvwz", "אבדעפגהיצכלמנקףרסטובשז")
_NO_PROXY_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def copy_served_run(name, shared, prepare, toy, directory):
    """Return a writable copy of a run. The "hebrew" run has no SMT model, and its qaa is written right to left."""

    def create_run(shared_directory):
        def transliterate_text(text):
            return text.lower().translate(HEBREW) if name == "hebrew" else text

        english, other = (read_file_lines(toy / f"mono.{code}")[:600] for code in LANGUAGES)
        corpora = (
            write_file_lines(shared_directory / "mono.en", english),
            write_file_lines(shared_directory / "mono.qaa", map(transliterate_text, other)),
        )
        entries = [*(line.split("\t") for line in read_file_lines(DICTIONARY)[1:]), ("dog", "kanu")]
        dictionary = write_file_lines(
            shared_directory / "dictionary.tsv", (f"{word}\t{transliterate_text(other)}" for word, other in entries)
        )
        method = "word-by-word" if name == "hebrew" else "gloss"
        shutil.copytree(
            prepare(method=method, corpora=corpora, dictionary=(dictionary,)).directory, shared_directory / "run"
        )

    return shutil.copytree(shared(f"served-{name}", create_run) / "run", directory / "run")


@contextmanager
def start_server(run, *flags, port=0):
    """Yield the server process, with the `url` that it printed. On exit it gets SIGKILL, so it cannot clean up."""
    with start_cli("serve", run, "--port", port, *flags) as process:
        try:
            stderr_text = ""
            while not (match := re.search(r"http://127\.0\.0\.1:(\d+)/\S*", stderr_text)):
                stderr_text += (line := process.stderr.readline())
                assert line, stderr_text
            process.url, process.port = match[0], match[1]
            yield process
        finally:
            process.kill()


def post_json(url, **fields):
    request = urllib.request.Request(url, json.dumps(fields).encode(), {"Content-Type": "application/json"})
    with _NO_PROXY_OPENER.open(request, timeout=300) as response:
        return json.load(response)
