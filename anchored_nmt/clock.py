"""The clock that time budgets use. It stands still while the machine is suspended or the process is stopped.

`time.monotonic` would not do: on Windows it counts a suspension, and everywhere it counts Ctrl-Z.
"""

import threading
import time
from collections.abc import Callable
from functools import cache

_POLL_SECONDS = 0.5
MAX_IDLE_SECONDS = 2.0


class AwakeClock:
    """Must be read every `_POLL_SECONDS`, so that a longer gap between two reads identifies a suspension."""

    def __init__(
        self,
        read_wall_time: Callable[[], float] = time.monotonic,
        read_cpu_time: Callable[[], float] = time.process_time,
    ) -> None:
        self._read_wall_time, self._read_cpu_time = read_wall_time, read_cpu_time
        self._wall_time, self._cpu_time = read_wall_time(), read_cpu_time()
        self._awake_seconds = 0.0
        self._lock = threading.Lock()

    def read(self) -> float:
        """Return the seconds that the process has been awake since the clock was created."""
        with self._lock:
            wall_time, cpu_time = self._read_wall_time(), self._read_cpu_time()
            # Native code that holds the GIL also delays a read, but it uses CPU time meanwhile.
            self._awake_seconds += min(wall_time - self._wall_time, cpu_time - self._cpu_time + MAX_IDLE_SECONDS)
            self._wall_time, self._cpu_time = wall_time, cpu_time
            return self._awake_seconds

    def poll_forever(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            self.read()


@cache
def _start_process_clock() -> AwakeClock:
    clock = AwakeClock()
    threading.Thread(target=clock.poll_forever, name="anchored-nmt clock", daemon=True).start()
    return clock


def read_clock() -> float:
    """Return the seconds that this process has been awake since the first call."""
    return _start_process_clock().read()
