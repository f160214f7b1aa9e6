"""Replaying a training step as a CUDA graph, which launches all its kernels in one call."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gcnpt_lib.utils.acceleration import is_accelerated


class CapturedFunction:
    """`function(batch)`, recorded once for each `batch` object and replayed on later calls.

    On a small graph a GPU finishes a kernel before Python has launched the next, so replaying is
    several times faster. A replay reads and writes the same memory as the recording: `function`
    must update its state in place, must not synchronize with the host, and its result is valid
    only until the next call. On a CPU, or with acceleration off, this is a plain call.
    """

    def __init__(self, function: Callable[[Any], Tensor], device: torch.device | None) -> None:
        self.function, self.device = function, device
        self.enabled = device is not None and device.type == "cuda" and is_accelerated()
        self.warmed_up: set[Any] = set()
        self.recordings: dict[Any, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        if self.enabled:  # recordings never run at the same time, so they share one memory pool
            self.stream, self.pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def __call__(self, batch: Any) -> Tensor:
        if not self.enabled:
            return self.function(batch)
        if batch not in self.recordings:
            self.stream.wait_stream(torch.cuda.current_stream(self.device))
            with torch.cuda.stream(self.stream):  # the default stream cannot be recorded
                output = self._record(batch) if batch in self.warmed_up else self._warm_up(batch)
            torch.cuda.current_stream(self.device).wait_stream(self.stream)
            if batch not in self.warmed_up:  # the first call compiles kernels and fills caches
                self.warmed_up.add(batch)
                return output
        recording, output = self.recordings[batch]
        recording.replay()
        return output

    def _warm_up(self, batch: Any) -> Tensor:
        with warnings.catch_warnings():  # an optimizer warns of any step outside a recording
            warnings.filterwarnings("ignore", "This instance was constructed with capturable")
            return self.function(batch)

    def _record(self, batch: Any) -> Tensor:
        if not self.recordings:
            # A recording can neither use nor release the cache of the warm-up and of earlier pools.
            torch.cuda.empty_cache()
        recording = torch.cuda.CUDAGraph()
        recording.capture_begin(self.pool)
        try:
            output = self.function(batch)
        finally:
            recording.capture_end()
        self.recordings[batch] = recording, output
        return output
