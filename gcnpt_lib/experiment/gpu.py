"""`python -m gcnpt_lib.experiment.gpu [PART ...]` runs the clone's `benchmarks/gpu.py`."""

from runpy import run_path

from gcnpt_lib.experiment.profiles import ROOT

if __name__ == "__main__":
    run_path(str(ROOT / "benchmarks" / "gpu.py"), run_name="__main__")
