"""Every name, keyword, settings field and command that a release documented still exists."""

import inspect
import re
import runpy
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest

ROOT = Path(__file__).parents[2]
TRAIN_FIELDS = "steps learning_rate weight_decay dropout validate_every links_per_step"
# Parameters in their documented order. Those after `*` are keyword-only.
SIGNATURES = {
    "embed": "graph encoder * layer device bipartite id_attribute",
    "classify": (
        "graph labels * device node label missing separator header encoding features "
        "probabilities bipartite id_attribute label_attribute"
    ),
    "Graph.read": "data * source target header separator encoding",
    "Graph.from_edge_index": "edge_index num_nodes ids",
    "Graph.from_networkx": "graph",
    "Graph.from_pyg": "data",
    "Graph.from_scipy": "adjacency",
    "Graph.batch": "graphs",
    "Graph.propagate": "self h hops",
    "Graph.has_edge": "self u v",
    "Graph.keep_edges": "self kept",
    "Graph.to": "self device",
    "Graph.to_networkx": "self",
    "Graph.to_scipy": "self",
    "Encoder": "settings",
    "Encoder.pretrained": "name device",
    "Encoder.save": "self path",
    "Encoder.forward": "self graph",
    "Encoder.layer_outputs": "self graph",
    "encoder.EncoderSettings": "depth width sinusoidal skip norm norm_first",
    "pretext.build_corpus": "settings",
    "pretext.CorpusSettings": "num_graphs sizes edges_per_node triangle_probability seed",
    "pretext.pretrain": "corpus tasks settings device progress encoder",
    "pretext.PretrainSettings": (
        "steps graphs_per_step learning_rate weight_decay loss_weights encoder seed "
        "muon_rate muon_weight_decay"
    ),
    "pretext.evaluate": "model corpus",
    "pretext.PretextTask.forward": "self encode batch",
    "pretext.PretextTask.trivial_accuracy": "self batch",
    "pretext.Outcome": "loss accuracy",
    "pretext.Denoising": "width",
    "pretext.CentralityRanking": "width",
    "pretext.ClusterDetection": "width",
    "adapt.adapt": "encoder dataset settings seed device",
    "adapt.Adapted.predict": "self examples pairs",
    "adapt.Adapted.score": "self test",
    "adapt.ExtractionSettings": (
        f"{TRAIN_FIELDS} normalise floor hops depth width skip init_scale * weight_scale muon_rate"
    ),
    "adapt.FineTuningSettings": f"{TRAIN_FIELDS} normalise floor hops encoder_rate layer_decay",
    "adapt.adapt_stacked": "encoders dataset settings seeds device",
    "adapt.create_node_task": "graph labels held_out seed",
    "adapt.create_link_task": "graph labels held_out seed",
    "adapt.create_graph_task": "graphs labels held_out seed",
    "adapt.Adapted.save": "self path",
    "adapt.Adapted.load": "path device",
    "transforms.AddPretrainedEncoding": "attr_name encoder layer",
    "experiment.Experiment.strong_controls": "self",
    "experiment.Experiment.column": "self name encoder strong",
    "experiment.compute_confidence_interval": "treated control paired",
    "data.load": "name seed",
    "data.folds": "name seed",
    "data.with_labels_per_class": "name k seed",
    "data.node_labels": "name",
    "data.node_features": "name",
    "data.content_hash": "dataset",
    "data.data_home": "",
    "baselines.random_walks": "graph starts length p q",
    "baselines.node2vec": "graph settings seed device",
    "completion.complete_labels": "graph nodes classes num_classes device judge",
    "experiment.Experiment": "profile device",
    "experiment.Experiment.corpus": "self",
    "experiment.Experiment.pretrain": "self name",
    "experiment.Experiment.runs": "self adapt datasets",
    "experiment.Experiment.study": "self name work",
    "experiment.Job": "function arguments columns",
}
# What each command's --help must list.
MODULE_COMMANDS = {
    "gcnpt_lib.experiment.pipeline": "demo paper --device --fresh --from --until",
    "gcnpt_lib.experiment.search": "--device",
    "gcnpt_lib.experiment.notebooks": "chapters",
    "benchmarks": "--only files",
}
# These take no argument and would ignore --help, so the test does not start them.
MODULES_WITHOUT_OPTIONS = ["book", "gpu", "publish"]


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature_documented_call_binds_by_position_and_keyword(name):
    signature = inspect.signature(resolve_name(f"gcnpt_lib.{name}"))
    positional, _, keyword_only = SIGNATURES[name].partition("*")
    names = positional.split()
    bound = signature.bind(*names, **dict.fromkeys(keyword_only.split()))
    assert [bound.arguments.get(parameter) for parameter in names] == names
    signature.bind(**dict.fromkeys([*names, *keyword_only.split()]))


@pytest.mark.filterwarnings("ignore:.*found in sys.modules:RuntimeWarning")
@pytest.mark.parametrize("module", MODULE_COMMANDS)
def test_module_command_help_lists_documented_options(module, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [module, "--help"])
    with pytest.raises(SystemExit) as exit_info:
        runpy.run_module(module, run_name="__main__")
    assert not exit_info.value.code
    help_text = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).lower()  # without colours
    assert [word for word in MODULE_COMMANDS[module].split() if word not in help_text] == []


@pytest.mark.parametrize("name", MODULES_WITHOUT_OPTIONS)
def test_module_command_without_options_has_entry_point(name):
    source = inspect.getsource(resolve_name(f"gcnpt_lib.experiment.{name}"))
    assert '\nif __name__ == "__main__":' in source


def test_project_documented_targets_and_extras_exist():
    targets = re.findall(r"(?m)^(\w+):", (ROOT / "Makefile").read_text(encoding="utf-8"))
    assert {"demo", "results", "book", "bench", "search", "gpu", "test"} <= set(targets)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert {"course", "book", "test", "bench"} <= project["optional-dependencies"].keys()
