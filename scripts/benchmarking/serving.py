"""Starting `anchored-nmt serve` on a loopback port, for benchmarks."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from libretranslatepy import LibreTranslateAPI

from benchmarking.measure import BIN


@contextmanager
def start_server(run: object, *flags: str) -> Iterator[tuple[LibreTranslateAPI, int]]:
    """Yield a client and the server's process id."""
    command = [str(BIN / "anchored-nmt"), "serve", str(run), "--port", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(match[0] for line in server.stderr or () if (match := re.search(r"http://\S+", line)))
            yield LibreTranslateAPI(url), server.pid
        finally:
            server.terminate()
