"""The URL, file hashes and reader of each benchmark."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gcnpt_lib.data import readers
from gcnpt_lib.data.dataset import Kind

PLANETOID = "https://github.com/kimiyoung/planetoid/raw/af6abf468a772cc055bec88c52e4d6f51b7c37e3"
STRUC2VEC = "https://github.com/leoribeiro/struc2vec/raw/77b4cc63e79a37b1496f340c7772d932038417ec"
GNN_BENCHMARK = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
HETEROPHILOUS = (
    "https://github.com/yandex-research/heterophilous-graphs/raw/"
    "a431395582e929d88271309716bea4fe24ce6318/data"
)

_SHA256SUMS = """
896b7bd460ad2da9160888d99bc9099ffe8ed7de3e410833889ea393831bcaa7  brazil-airports.edgelist
bd202178d0d1253c15bd3c9a22cc2a25f630244bbef9060bc30adbf0a5e130f6  europe-airports.edgelist
2ac30345d95c9ec933a817ee0bdd6a5f077f8c184a20e696910192d534414668  ind.citeseer.allx
f704b2d986dde6c2669934de1f3ae5696a6cf9455c0f6b2646a2d135ea0a1c95  ind.citeseer.ally
d79a4ef9d3e7169aee8946145f6b7306e35bc79bffad26346cfb94e10e9912a7  ind.citeseer.graph
2af990671580b6b2df5d158d1038f8292e30c9cd821b5453f399659b25b723d4  ind.citeseer.test.index
539a8906a2da97628d212f2fdd668c109a8b3f0d36574b59e5d3fd5b5303da21  ind.citeseer.tx
55e5bd1ba1e733a04598753ad1a8d57957f4b8f89e74519f41f4f4938767e4ce  ind.citeseer.ty
8ba87e515d8e3ee3cf52f6d2c5b86aa73f11ecad825a808455209ec26cd54924  ind.citeseer.y
9419ba2f26f5c35243db64aba110e0f35a04851609e0dc5433450676ca6b8543  ind.cora.allx
2b998f5cc7fedc86e7f97ca2498f47a1ffc1462c29e2d578b23bf3f62b6e7d71  ind.cora.ally
58f13302f39dde8852dad6fe6d15b89b077b6d7f837626bce671ef80344b383d  ind.cora.graph
297ce89af2b51a6a194181c7dbe1796c6a1cf9cd9349a88383b1b1e227867875  ind.cora.test.index
b9afbaa4a400df991f6f02ef677e1e44da55ffc04801fd02f9e673987829226a  ind.cora.tx
41f5ac76596a1699cc33f53084a2419e92961c42bb75f36fc38e616d348532ad  ind.cora.ty
94465c14eb53e04ca262198dcbb2521ee8af60fb3f3d546cd6ca24a511b0e7d1  ind.cora.y
508e538e2abdccdd54c4d3e9f49d638b4af7107d85845f66ddea5a5152658b7e  ind.pubmed.allx
0c37bbe3b5014ec365e9d393cf4791925e5ed94fb194305d74f064a8d7b50f0e  ind.pubmed.ally
5b89f0036ca22909471f1e6558eb42fa06e0c730a577bde5b058b40638f81dc9  ind.pubmed.graph
b101d421688bbaecbd82e8a18f1e282378d6830f3a37666f28ebc47f844341b5  ind.pubmed.test.index
4eb5f5d0f30f26497eb0ac6ac9719d09c67e284f1ed0385c93f3ef27a671da3d  ind.pubmed.tx
ee2e0d4819d9fbcc403689c3bf2e49face401b605932f093bc58ab6461130fdd  ind.pubmed.ty
e6c807633307a07ed659249006536a147c7999c797f11a2560752990181b41b3  ind.pubmed.y
8f9d19f10192fbaeb91dfb46dd7eae0fef28bfe1272d41ab96a4494a0d06785f  labels-brazil-airports.txt
92bace031cc02937ac9629d6c69387458e5d5016a7dab98490fbf33e392cec4e  labels-europe-airports.txt
d4062ff3b3a67c3ae72b581bb68228433223e35d6f0b2d41844d197ad3772195  labels-usa-airports.txt
ce253ec86c448b44fb3ba9a30d12dcfc2e9210cbde71efada3730c22e9ac212a  u1.base
18c6014a4b2c7324f250a63f8904a7b16b2b19f911129e346141507b0cbac950  u1.test
c73fec3eef27ed6d6ef4d8dfa7fd1604b959601a38d399eeaa1f87e8d8d58fc0  usa-airports.edgelist
"""
SHA256 = {file: digest for digest, file in map(str.split, _SHA256SUMS.strip().splitlines())}


class Counts(NamedTuple):
    graphs: int
    nodes: int
    edges: int
    labels: int
    classes: int
    features: int = 0


@dataclass(frozen=True)
class Source:
    kind: Kind
    directory: str  # PyTorch Geometric's layout, so that the two libraries can share one download
    url: str  # of a zip archive of the files, of their directory, or of the only file
    files: dict[str, str | None]  # each file's SHA-256, if it is known
    read: Callable[[Path], readers.Arrays]
    counts: Counts | None = None  # checked instead of unknown hashes

    @property
    def is_archive(self) -> bool:
        return self.url.endswith(".zip")

    @property
    def is_array_file(self) -> bool:
        """Whether the source is one NumPy file, which loads as fast as a cache of it would."""
        return self.url.endswith(".npz")

    def get_url(self, file: str) -> str:
        """Return the URL that provides `file`."""
        return self.url if self.is_archive or self.is_array_file else f"{self.url}/{file}"


def _define_planetoid(title: str) -> Source:
    name = title.lower()
    parts = ("allx", "ally", "graph", "test.index", "tx", "ty", "y")
    files = _get_known_hashes(*(f"ind.{name}.{part}" for part in parts))
    read = partial(readers.read_planetoid, name=name)
    return Source("node", f"Planetoid/{title}/raw", f"{PLANETOID}/data", files, read)


def _define_airports(name: str) -> Source:
    files = _get_known_hashes(f"{name}-airports.edgelist", f"labels-{name}-airports.txt")
    read = partial(readers.read_airports, name=name)
    return Source("node", f"Airports/{name}/raw", f"{STRUC2VEC}/graph", files, read)


def _define_tu(name: str, graphs: int, nodes: int, edges: int) -> Source:
    return Source(
        "graph",
        f"TUDataset/{name}/raw",
        f"https://www.chrsmrrs.com/graphkerneldatasets/{name}.zip",
        {f"{name}_{part}.txt": None for part in ("A", "graph_indicator", "graph_labels")},
        partial(readers.read_tu, name=name),
        Counts(graphs, nodes, edges, labels=graphs, classes=2),
    )


def _define_attributed(
    name: str, url: str, nodes: int, edges: int, classes: int, features: int
) -> Source:
    read = partial(readers.read_attributed, name=name)
    counts = Counts(1, nodes, edges, nodes, classes, features)
    return Source("node", "attributed", url, {f"{name}.npz": None}, read, counts)


def _get_known_hashes(*files: str) -> dict[str, str | None]:
    return {file: SHA256[file] for file in files}


# The URL, and the numbers of nodes, edges, classes and features.
ATTRIBUTED = {
    "amazon_photo": (f"{GNN_BENCHMARK}/amazon_electronics_photo.npz", 7_650, 119_081, 8, 745),
    "amazon_computers": (
        f"{GNN_BENCHMARK}/amazon_electronics_computers.npz",
        13_752,
        245_861,
        10,
        767,
    ),
    "coauthor_cs": (f"{GNN_BENCHMARK}/ms_academic_cs.npz", 18_333, 81_894, 15, 6_805),
    "texas": (f"{HETEROPHILOUS}/texas.npz", 183, 279, 5, 1_703),
    "cornell": (f"{HETEROPHILOUS}/cornell.npz", 183, 277, 5, 1_703),
    "wisconsin": (f"{HETEROPHILOUS}/wisconsin.npz", 251, 450, 5, 1_703),
    "chameleon_filtered": (f"{HETEROPHILOUS}/chameleon_filtered.npz", 890, 8_854, 5, 2_325),
}
SOURCES = {
    "cora": _define_planetoid("Cora"),
    "citeseer": _define_planetoid("CiteSeer"),
    "pubmed": _define_planetoid("PubMed"),
    "ppi": Source(
        "multilabel",
        "PPI/raw",
        "https://data.dgl.ai/dataset/ppi.zip",
        {
            f"{split}_{part}": None
            for split in ("train", "valid", "test")
            for part in ("graph.json", "graph_id.npy", "labels.npy")
        },
        readers.read_ppi,
        Counts(graphs=24, nodes=56_944, edges=793_632, labels=56_944 * 121, classes=2),
    ),
    "movielens": Source(
        "link",
        "MovieLens100K/raw",
        "https://files.grouplens.org/datasets/movielens/ml-100k.zip",
        _get_known_hashes("u1.base", "u1.test"),
        readers.read_movielens,
    ),
    "usa": _define_airports("usa"),
    "europe": _define_airports("europe"),
    "brazil": _define_airports("brazil"),
    "mutag": _define_tu("MUTAG", graphs=188, nodes=3_371, edges=3_721),
    "proteins": _define_tu("PROTEINS", graphs=1_113, nodes=43_471, edges=81_044),
    "imdb-binary": _define_tu("IMDB-BINARY", graphs=1_000, nodes=19_773, edges=96_531),
    **{name: _define_attributed(name, *details) for name, details in ATTRIBUTED.items()},
}
