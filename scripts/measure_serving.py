"""Time `anchored-nmt serve`, and check what it answers to many clients at once.

    python scripts/measure_serving.py RUN TEXT --source en --to de

The times are the server's own CPU time, which other work on the machine hardly changes. They need Linux.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from benchmarking.serving import start_server

from anchored_nmt.fileio.files import read_lines

LINE_COUNT, CLIENT_COUNT = 200, 20


def read_cpu_milliseconds(pid: int) -> float:
    """Return the total CPU time of the live threads of process `pid`."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "run", "text", "--source", "--to":
        parser.add_argument(name)
    arguments = parser.parse_args()
    lines = list(islice(filter(str.strip, read_lines(Path(arguments.text))), LINE_COUNT))
    with start_server(arguments.run) as (client, pid):
        translate = partial(client.translate, source=arguments.source, target=arguments.to)
        translations, cpu_times = [], [read_cpu_milliseconds(pid)]
        for line in lines:
            translations.append(translate(line))
            cpu_times.append(read_cpu_milliseconds(pid))
        with ThreadPoolExecutor(CLIENT_COUNT) as clients:
            match_count = sum(map(str.__eq__, translations, clients.map(translate, lines)))
    times = np.diff(cpu_times)
    print(f"start: {cpu_times[0] / 1000:.1f} s; first request: {times[0]:.0f} ms")
    print("median, 95th percentile, slowest: {:.0f}, {:.0f}, {:.0f} ms".format(*np.percentile(times, [50, 95, 100])))
    print(f"the same answer with {CLIENT_COUNT} clients at once: {match_count} of {len(lines)}")


if __name__ == "__main__":
    main()
