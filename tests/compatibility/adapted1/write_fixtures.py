"""How the files in this directory were written. It runs only against commit 7e82c2f.

Never write them again with later code: they stand for the files that users already have.
"""

import json
import sys
from pathlib import Path

import networkx as nx
from safetensors.torch import save_file

from gcnpt_lib import Encoder, EncoderSettings, data
from gcnpt_lib.adapt import (
    ExtractionSettings,
    FineTuningSettings,
    adapt,
    create_graph_task,
    create_link_task,
    create_node_task,
)
from gcnpt_lib.utils import use_seed

directory = Path(sys.argv[1])
club, other = nx.karate_club_graph(), nx.barbell_graph(5, 2)
graphs = [build(n) for n in range(4, 12) for build in (nx.path_graph, nx.wheel_graph)]
pairs = [(0, 1), (0, 11), (5, 6)]
tasks = {  # name -> the task, and the arguments of `predict`
    "node": (create_node_task(club, dict(club.nodes(data="club"))), [other]),
    "tuples": (create_node_task(club, {n: ("group", n % 2) for n in club}), [other]),
    "link": (create_link_task(club), [other, pairs]),
    "graph": (create_graph_task(graphs, [3, 7] * 8), [[club, other]]),
    "multilabel": (data.load("demo-graphs"), [other]),
    "rating": (data.load("demo-links"), [other, pairs]),
}
with use_seed(0):
    encoder = Encoder(EncoderSettings(depth=2, width=8))
tensors, values = {}, {}
for name, (task, arguments) in tasks.items():
    hops = 2 if name in ("node", "multilabel") else 0
    candidates = {
        "fe": ExtractionSettings(20, normalise="whiten", hops=2, depth=1, width=6),
        "ft": FineTuningSettings(20, normalise="standardise", hops=hops, muon_rate=0.01),
    }
    for adaptation, settings in candidates.items():
        adapted, key = adapt(encoder, task, settings, device="cpu"), f"{name}-{adaptation}"
        adapted.save(directory / f"{key}.safetensors")
        tensors[key] = adapted.predict(*arguments).contiguous()
        values[key] = {"class_names": repr(adapted.class_names), "val": adapted.val}
        if name in ("multilabel", "rating"):
            values[key]["scores"] = adapted.score(task.test)
save_file(tensors, directory / "expected.safetensors")
(directory / "expected.json").write_text(json.dumps(values, indent=1) + "\n")
