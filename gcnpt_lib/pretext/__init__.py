"""Pre-training: a synthetic corpus, six pretext tasks and one training loop (section 2.1)."""

from gcnpt_lib.pretext.centrality import CentralityRanking, compute_ranking_loss
from gcnpt_lib.pretext.cluster import ClusterDetection
from gcnpt_lib.pretext.corpus import (
    CorpusSettings,
    PretextBatch,
    build_corpus,
    compute_centralities,
    compute_dense_ranks,
    compute_pretext_targets,
    detect_clusters,
    generate_corpus_graph,
)
from gcnpt_lib.pretext.denoise import Denoising, MaskedEdgeBatch, NeuralTensorNetwork, mask_edges
from gcnpt_lib.pretext.dgi import DGI
from gcnpt_lib.pretext.grace import GRACE
from gcnpt_lib.pretext.graphmae import GraphMAE, compute_scaled_cosine_error
from gcnpt_lib.pretext.model import PretextModel
from gcnpt_lib.pretext.task import Encode, Outcome, PretextTask, compute_binary_loss
from gcnpt_lib.pretext.train import TASKS, PretrainSettings, evaluate, pretrain
from gcnpt_lib.utils.muon import Muon, orthogonalize
from gcnpt_lib.utils.schedule import compute_rate_factor

__all__ = [
    "DGI",
    "GRACE",
    "TASKS",
    "CentralityRanking",
    "ClusterDetection",
    "CorpusSettings",
    "Denoising",
    "Encode",
    "GraphMAE",
    "MaskedEdgeBatch",
    "Muon",
    "NeuralTensorNetwork",
    "Outcome",
    "PretextBatch",
    "PretextModel",
    "PretextTask",
    "PretrainSettings",
    "build_corpus",
    "compute_binary_loss",
    "compute_centralities",
    "compute_dense_ranks",
    "compute_pretext_targets",
    "compute_ranking_loss",
    "compute_rate_factor",
    "compute_scaled_cosine_error",
    "detect_clusters",
    "evaluate",
    "generate_corpus_graph",
    "mask_edges",
    "orthogonalize",
    "pretrain",
]
