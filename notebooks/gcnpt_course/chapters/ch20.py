"""The example graphs, figures and exercise checks for chapter 20, on the reader's own graph."""

from collections.abc import Sequence
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gcnpt_course.drawing import compute_layout, draw_graph
from gcnpt_course.exercise import Answer, assert_matches, check
from gcnpt_course.studies.adaptation import GENERATED
from gcnpt_course.style import BLUE, INK, SKY, create_panels
from gcnpt_lib import cli, data
from gcnpt_lib.experiment import DISPLAY_NAMES
from gcnpt_lib.graph import Graph

CONTRACTORS = list("234567")
METHOD_NAMES = {
    "adapt": "adapt",
    "default-gcn": "Default GCN",
    "tuned-gcn": "Tuned GCN",
    "boosting": "Boosting",
    "resource-allocation": "Resource allocation",
    "katz": "Katz",
}
TASK_NAMES = {"node": "Nodes", "link": "Links", "connected": "Links, no isolated endpoint"}
GENERATED_NAMES = {name: f"{name.capitalize()} (generated)" for name in GENERATED}


def generate_company(seed: int, num_teams: int = 3) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Generate a company's mail graph as an edge table, and each employee's team and job."""
    rng = np.random.default_rng(seed)
    badges = (f"{number:03}" for number in rng.permutation(32 * num_teams) + 1)
    pairs: list[Sequence[str]] = []
    staff: dict[str, tuple[str, str]] = {}
    for team in "ABCDEFGH"[:num_teams]:
        managers, engineers, agents = ([next(badges) for _ in range(n)] for n in (4, 16, 12))
        pairs += combinations(managers, 2)
        for i, manager in enumerate(managers):
            pairs += combinations([manager, *engineers[i::4]], 2)
            pairs += [(manager, agent) for agent in agents[i::4]]
        for job, people in {"manager": managers, "engineer": engineers, "agent": agents}.items():
            staff |= dict.fromkeys(people, (team, job))
    pairs += [rng.choice(list(staff), 2, replace=False).tolist() for _ in range(8 * num_teams)]
    pairs += nx.cycle_graph(CONTRACTORS).edges
    mail = pd.DataFrame(pairs, columns=["From", "To"]).sample(frac=1, random_state=0)
    return mail, pd.DataFrame.from_dict(staff, "index", columns=["team", "job"]).sort_index()


def load_tables(dataset: str) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Return a citation graph as tables with text ids: edges, labels and shuffled features."""
    edges, labels = data.load(dataset).test.graph.edges.numpy(), data.node_labels(dataset).numpy()
    if dataset == "demo-nodes":
        # Its edges alone predict almost every label, so a fifth of them are rewired at random.
        rng, edges = np.random.default_rng(0), edges.copy()
        edges[1, ::5] = rng.permutation(edges[1, ::5])
        is_typical = np.arange(64) // 16 == labels[:, None]  # each topic favours 16 words
        features = rng.random(is_typical.shape) < np.where(is_typical, 0.25, 0.05)
    else:
        features = data.node_features(dataset).numpy()
    ids = np.array([f"p{i}" for i in range(len(labels))], object)
    citations = pd.DataFrame(ids[edges.T], columns=["source", "target"])
    nodes = np.unique(edges)  # an edge list has no isolated nodes
    index = pd.Index(ids[nodes], name="node")
    topics = pd.Series([f"topic_{label}" for label in labels[nodes]], index, name="label")
    words = pd.DataFrame(features[nodes], index, dtype=np.float32).add_prefix("word_")
    return citations, topics[labels[nodes] >= 0], words.sample(frac=1, random_state=0)


def format_adaptation_scores(runs: pd.DataFrame, gcn_runs: pd.DataFrame) -> list[pd.DataFrame]:
    """Return a table of mean test scores for each kind of task in `runs`, with the GCNs' too."""
    gcns = gcn_runs[gcn_runs["dataset"].isin(runs["dataset"])].assign(task="node")
    connected = runs.query("task == 'link'").assign(task="connected", test=runs["test_connected"])
    rows = pd.concat([runs, connected, gcns[gcns["method"].isin(METHOD_NAMES)]])
    tables = []
    for task, part in rows.groupby("task", sort=False):
        means = part.pivot_table("test", "dataset", "method", sort=False)
        means = means[[method for method in METHOD_NAMES if method in means]]
        table = means.map("{:.1f}".format).where(means.notna(), "").rename(columns=METHOD_NAMES)
        table = table.rename(index=DISPLAY_NAMES | GENERATED_NAMES)
        tables.append(table.rename_axis(index=TASK_NAMES[task], columns=None))
    return tables


def run_command(line: str) -> None:
    """Run a `gcnpt` command line in this process, which has already imported PyTorch."""
    cli.app(line.split()[1:], standalone_mode=False)


def draw_readings(graphs: dict[str, Graph]) -> Axes:
    """Draw each reading of the mail graph, with the contractors' ids marked."""
    axes = create_panels(len(graphs), height=3.4)
    for ax, (title, graph) in zip(axes, graphs.items(), strict=True):
        network = graph.to_networkx()
        employees, *others = sorted(nx.connected_components(network), key=len, reverse=True)
        is_inside = np.array([node in employees for node in network])
        network.remove_nodes_from(set().union(*others))
        xy = np.zeros((len(is_inside), 2))
        xy[is_inside] = compute_layout(network)
        angle = np.linspace(0, 2 * np.pi, (~is_inside).sum(), False)  # a separate ring
        xy[~is_inside] = 0.16 * np.stack([np.cos(angle), np.sin(angle)], axis=1) + (0.85, 1.1)
        is_marked = [str(node) in CONTRACTORS for node in graph.ids]
        draw_graph(graph, is_marked, pos=xy, legend=["other ids", "ids 2 to 7"], title=title, ax=ax)
    return ax


def draw_scores(scores: pd.DataFrame) -> Axes:
    """Draw a pair of bars for each row."""
    [ax] = create_panels(height=3.2)
    scores.plot.bar(ax=ax, color=[SKY, BLUE], rot=0, width=0.7)
    for bars in ax.containers:
        ax.bar_label(bars, fmt="{:.0f}", color=INK, size=10)  # type: ignore[arg-type]
    ax.set(xlabel="Input", ylabel="Accuracy (%)", ylim=(0, 120), yticks=range(0, 101, 25))
    ax.legend(loc="upper center", ncols=2, borderaxespad=0)
    return ax


@check
def check_select_confident(select_confident: Answer) -> None:
    columns = {
        "label": [*"xyxyx"],
        "confidence": [1, 0.9, 0.8, 0.6, 0.95],
        "known": [True, False, False, False, False],
        "reached": [True, True, True, True, False],
    }
    for threshold, expected in (0.8, "bc"), (0.5, "bcd"), (0.85, "b"):
        predictions = pd.DataFrame(columns, [*"abcde"])
        actual = select_confident(predictions.copy(), threshold)
        assert isinstance(actual, pd.Series), "Return the `label` column of the selected rows."
        assert "a" not in actual, "Node 'a' is known: its confidence of 1 is not a prediction."
        assert "e" not in actual, "No path leads from node 'e' to a known label."
        assert actual.to_dict() == predictions["label"][[*expected]].to_dict(), (
            f"With threshold={threshold}, expected the labels of the nodes {[*expected]}."
        )


@check
def check_find_similar(find_similar: Answer) -> None:
    rows = {"007": [1.0, 0], "7": [9, 9], "C#": [0.1, 0.01], "NA": [4, 2], "bo": [-1, 0]}
    for node, expected in ("007", ["C#", "NA"]), ("7", ["NA", "C#", "007"]), ("bo", ["7"]):
        actual = find_similar(pd.DataFrame.from_dict(rows, "index"), node, len(expected))
        assert actual is not None, "Expected a list of ids, but got None: is a `return` missing?"
        actual = list(actual)
        assert set(actual) <= set(rows), "Return ids, not indices or similarities."
        assert node not in actual, "A node is most similar to itself; exclude it."
        assert actual != ["7", "NA"], "A dot product favours long vectors; normalize them first."
        assert actual == expected, f"For {node!r}, expected the ids {expected}, but got {actual}."


@check
def check_encode_features(encode_features: Answer) -> None:
    nan = np.nan
    table = pd.DataFrame(
        {"age": [30, nan, 50, 20], "city": ["Rome", "Oslo", None, "Rome"], "pets": [0, 1, 2, 3]},
        [*"cabz"],
    )
    rows = {"a": [nan, 1, 0, 1], "b": [50, nan, nan, 2], "c": [30, 0, 1, 0], "d": [nan] * 4}
    for ids in "abc", "cdab":
        expected = np.array([rows[node] for node in ids])
        zero_filled = expected.copy()
        zero_filled[:, 1:3] = np.nan_to_num(expected[:, 1:3])
        mistakes = {
            "a missing category is unknown: fill its indicator columns with NaN": zero_filled,
            "keep missing values as NaN, since 0 is a value": np.nan_to_num(expected),
            "sort the categories": expected[:, [0, 2, 1, 3]],
            "keep the columns in the table's order": expected[:, [0, 3, 1, 2]],
        }
        actual = encode_features(table.copy(), [*ids])
        assert_matches(actual, expected, f"the rows of the nodes {[*ids]}", mistakes)


@check
def check_compute_p_value(compute_p_value: Answer) -> None:
    labels = pd.Series([*"xxxxyyyyzzzz"], [*"abcdefghijkl"])
    for observed, expected in (0.9, 1 / 10), (0.5, 4 / 10), (0.0, 1.0):
        permutations: list[pd.Series] = []

        def score(
            candidate: pd.Series, observed: float = observed, seen: list = permutations
        ) -> float:
            assert isinstance(candidate, pd.Series), "Pass `score` a Series, indexed by node."
            assert sorted(candidate.index) == sorted(labels.index), "Keep the same nodes."
            assert sorted(candidate) == sorted(labels), "Keep the number of labels in each class."
            if candidate.to_dict() == labels.to_dict():
                return observed
            seen.append(candidate.sort_index())
            return [0.5, 0.6, 0.7, 0.1, 0.1, 0.2, 0.2, 0.3, 0.4][(len(seen) - 1) % 9]

        actual = compute_p_value(score, labels.copy(), 9)
        assert permutations, "The rows moved, but each node kept its label."
        assert len({tuple(p) for p in permutations}) == 9, "Score nine different permutations."
        mistakes = {
            "count the real labels too, in the numerator and the denominator": (10 * expected - 1)
            / 9,
            "count a tie as at least as high": expected - 0.1,
        }
        assert_matches(actual, expected, "the p-value", mistakes)
