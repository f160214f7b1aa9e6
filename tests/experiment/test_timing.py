import subprocess
import sys
from threading import Event

import psutil

from gcnpt_lib.experiment import timing

ALLOCATE_200_MB = "block = b'x' * 200_000_000; input()"


def test_measure_cost_exited_child_counts_in_peak_memory(monkeypatch):
    sampled, memory_info = Event(), psutil.Process.memory_info
    child_pids = set()  # idle workers of earlier tests are large children too

    def record_memory_info(process):
        info = memory_info(process)
        if process.pid in child_pids and info.rss > 200e6:
            sampled.set()
        return info

    with timing.measure_cost() as baseline:
        pass
    monkeypatch.setattr(psutil.Process, "memory_info", record_memory_info)
    with timing.measure_cost() as cost:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        child = subprocess.Popen([sys.executable, "-c", ALLOCATE_200_MB], **pipes)
        child_pids.add(child.pid)
        sampled.wait(30)
        child.communicate(b"\n")
    assert cost["peak_memory_mb"] > baseline["peak_memory_mb"] + 150
