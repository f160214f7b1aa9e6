"""Deep Graph Infomax (Veličković et al. 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_course.studies.self_supervised.encoder import FeatureEncoder
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.sparse import SparseMatrix


class DGI(nn.Module):
    """Discriminates the graph's embeddings from those of a copy with permuted feature rows."""

    def __init__(self, encoder: FeatureEncoder) -> None:
        super().__init__()
        self.encoder, width = encoder, encoder.settings.width
        self.discriminator = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, width)))

    def forward(self, graph: Graph, features: SparseMatrix) -> Tensor:
        """Return the loss of one random permutation."""
        permutation = torch.randperm(graph.num_nodes, device=graph.device)
        projected = self.encoder.project_features(features)
        positive = self.encoder.encode_projected(graph, projected)
        negative = self.encoder.encode_projected(graph, projected.index_select(0, permutation))
        query = self.discriminator @ positive.mean(dim=0).sigmoid()  # [width]
        return -F.logsigmoid(positive @ query).mean() - F.logsigmoid(-(negative @ query)).mean()
