"""Task 3, cluster detection: predict which cluster of its graph a node belongs to (Eq. 3)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_lib.pretext.corpus import PretextBatch
from gcnpt_lib.pretext.task import Encode, Outcome, PretextTask


class ClusterDetection(PretextTask):
    """Scores a node against a cluster by cosine similarity, times a learned scale.

    A cosine leaves the decoder nothing to learn, so the encoder itself must point the nodes of
    different clusters in different directions. That is the property that transfers.
    """

    def __init__(self, width: int, initial_scale: float = 10.0) -> None:
        super().__init__()
        self.attention = nn.Linear(width, 1, bias=False)
        self.log_scale = nn.Parameter(torch.tensor(initial_scale).log())

    def pool_clusters(self, h: Tensor, cluster: Tensor, num_clusters: int) -> Tensor:
        """[num_clusters, width]: the attention-weighted mean of each cluster's rows of `h`."""
        is_member = torch.arange(num_clusters, device=h.device)[:, None] == cluster
        scores = self.attention(h).T.masked_fill(~is_member, -torch.inf)  # [clusters, nodes]
        return scores.softmax(1) @ h

    def compute_logits(self, h: Tensor, batch: PretextBatch) -> Tensor:
        """[num_nodes, num_clusters] logits, with -inf for the clusters of other graphs."""
        pooled = self.pool_clusters(h, batch.cluster, batch.num_clusters)
        logits = F.linear(F.normalize(h), self.log_scale.exp() * F.normalize(pooled))
        return logits.masked_fill(~_compute_same_graph_mask(batch), -torch.inf)

    def forward(self, encode: Encode, batch: PretextBatch) -> Outcome:
        """Return the cross-entropy of each node's cluster (Eq. 3), and the accuracy.

        The softmax is over the clusters of the node's own graph. The accuracy is the fraction of
        nodes whose true cluster has the highest logit.
        """
        logits = self.compute_logits(encode(batch.graph), batch)
        # Eq. 3 has a term for the true cluster only. The softmax penalizes the others.
        loss = F.cross_entropy(logits, batch.cluster)
        return Outcome(loss, (logits.max(1).indices == batch.cluster).float().mean())

    def trivial_accuracy(self, batch: PretextBatch) -> Tensor:
        """Assign every node to the largest cluster of its graph."""
        largest = (batch.cluster.bincount() * _compute_same_graph_mask(batch)).argmax(1)
        return (largest == batch.cluster).float().mean()


def _compute_same_graph_mask(batch: PretextBatch) -> Tensor:
    """[num_nodes, num_clusters]: whether the cluster is in the node's graph."""
    zeros = batch.cluster.new_zeros(batch.num_clusters)
    return batch.first_node[:, None] == zeros.scatter(0, batch.cluster, batch.first_node)
