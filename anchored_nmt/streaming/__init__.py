"""Simultaneous translation and its latency metrics."""

from anchored_nmt.streaming.stream import Simultaneous, Stream

__all__ = ["Simultaneous", "Stream"]
