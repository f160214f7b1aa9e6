# A quiz for each part of _toc.yml that has chapters. The book shows it after the part's last
# chapter, with the options shuffled. Questions are plain text, about concepts and never about a
# measured number, so that a rerun of the experiment cannot make an answer wrong. Each distractor maps
# to the reason that it is wrong. `section` is the HTML id of the section that teaches the answer.

Graphs and embeddings:
  - prompt: A is the adjacency matrix of an undirected graph with no node joined to itself. What is the diagonal entry of A² for a node?
    answer: The node's degree
    distractors:
      The number of triangles at the node: A walk round a triangle takes three hops, so triangles appear in A³.
      The square of the node's degree: A² is a matrix product, which counts walks. It does not square a row's sum.
      Always zero: The diagonal of A is zero, but a walk of two hops can return to its start.
    explanation: An entry of A² counts walks of two hops, and a walk returns to its start once through each neighbour.
    chapter: 01-graphs
    section: nodes-and-edges
  - prompt: A loss only rewards large dot products between nodes that meet on random walks. What goes wrong?
    answer: All embeddings come to point the same way
    distractors:
      All embeddings shrink to the zero vector: Zero vectors give dot products of zero, and this loss rewards large ones.
      Only the hubs' embeddings get a gradient: Every node that occurs on a walk gets a gradient.
      The embeddings all become orthogonal: Orthogonal vectors give dot products of zero, and nothing in this loss pushes vectors apart.
    explanation: This is collapse. Negative samples prevent it, by penalising large dot products between random pairs.
    chapter: 02-random-walks
    section: deepwalk
  - prompt: In node2vec, what does a small in-out parameter q do to a walk?
    answer: It favours steps away from the previous node
    distractors:
      It favours steps straight back to the previous node: The return parameter p controls that step.
      It favours steps to nodes of high degree: A step's weight depends on the distance from the previous node, not on degree.
      It makes the walk end earlier: The walk's length is a separate hyperparameter.
    explanation: A step to a node two hops from the previous one has weight 1/q. The step straight back has weight 1/p.
    chapter: 02-random-walks
    section: node2vec-steering-the-walk
  - prompt: You have trained DeepWalk on one graph. How do you embed the nodes of a second graph?
    answer: Train again from the start on the second graph
    distractors:
      Run the trained model on the second graph's edges: DeepWalk learns no function of the edges that could be run on another graph.
      Reuse the embeddings of nodes with the same index: Indices are arbitrary, so node 3 of one graph is unrelated to node 3 of another.
      Reuse the embeddings of nodes with the same degree: An embedding encodes which nodes are nearby, which equal degrees do not imply.
    explanation: DeepWalk is transductive. Its parameters are a table with a row for each node of the training graph.
    chapter: 02-random-walks
    section: what-a-table-cannot-do
  - prompt: The nodes of a graph are renumbered. What happens to the output of a permutation-equivariant model?
    answer: Its rows are reordered in the same way
    distractors:
      It stays the same in every row: That describes an invariant model.
      Its columns are reordered in the same way: Columns are features. Renumbering the nodes does not affect them.
      It changes unpredictably: That happens to an MLP on the adjacency matrix, which is not equivariant.
    explanation: Each node keeps its own output. An output that does not change at all, such as a sum over nodes, is invariant.
    chapter: 03-why-gnns
    section: invariance-and-equivariance

The GCN:
  - prompt: After three layers of message passing, which inputs can affect a node's vector?
    answer: Those of nodes at most three hops away
    distractors:
      Those of nodes exactly three hops away: The node's own input and those of closer nodes reach it too.
      Those of its three nearest neighbours: The number of layers limits the distance, not the number of neighbours.
      Those of all nodes in its connected component: A message travels one hop in each layer, and a component can be wider than three hops.
    explanation: Each layer extends the receptive field by one hop, and self-loops keep what was reached earlier.
    chapter: 04-message-passing
    section: every-node-has-its-own-network
  - prompt: Every node has the same input, and each layer takes the mean over a node's neighbours. No node is isolated. What can the outputs tell apart?
    answer: No two nodes
    distractors:
      Nodes of different degrees: A mean divides by the number of neighbours, which removes the degree.
      Nodes in different clusters: Every cluster holds the same inputs, so its means are the same too.
      Nodes in different components: Each component starts from the same vector, and a mean does not depend on the component's size.
    explanation: The mean of equal vectors is that same vector. A sum would at least reveal the degree.
    chapter: 04-message-passing
    section: what-goes-in
  - prompt: In semi-supervised node classification with a GCN, what part do the unlabelled nodes play?
    answer: They send messages, but have no term in the loss
    distractors:
      They are removed from the graph until test time: Removing them would discard features and edges that the labelled nodes use.
      They enter the loss as a class of their own: An unknown label is not a class. Each of these nodes belongs to one of the real classes.
      They have a term in the loss, but send no messages: A term in the loss needs a label, whereas a message does not.
    explanation: The loss covers the training nodes only, while messages pass over the whole graph.
    chapter: 05-training
    section: learning-from-labels
  - prompt: You evaluate link prediction on held-out edges. Which graph may the encoder see?
    answer: One with both directions of each held-out edge removed
    distractors:
      One with a single direction of each held-out edge removed: The remaining direction still carries a message between the two endpoints.
      The whole graph, if held-out edges stay out of the loss: The encoder would still pass messages along the edges that it must predict.
      One with only the held-out edges: That shows the encoder the answers, and hides the edges that it should predict from.
    explanation: A message along a held-out edge, in either direction, leaks the answer to the model.
    chapter: 05-training
    section: self-supervised-learning
  - prompt: What is oversmoothing?
    answer: Repeated propagation makes the nodes' vectors alike
    distractors:
      The gradient vanishes before it reaches the first layer: That is the vanishing gradient. Oversmoothing occurs in the forward pass, even with no training.
      The model memorises the labels of the training nodes: That is overfitting. Oversmoothing occurs even with no labels.
      The vectors' norms grow with every layer: The normalised matrix P never increases a norm.
    explanation: After many products with P, only the degrees distinguish the nodes of a component. A residual connection that carries the layer's input counters this.
    chapter: 06-deep-encoder
    section: the-price-of-depth

Pre-training:
  - prompt: Where do the targets of the three pretext tasks come from?
    answer: They are computed from each graph's edges
    distractors:
      They are the labels of the downstream task: Pre-training never sees the downstream task.
      They are predicted by a larger model: That would be distillation. No other model is involved.
      They are annotated once for the whole corpus: The corpus is generated, and nobody annotates it.
    explanation: Masked edges, centralities and clusters all follow from the graph itself, which makes the tasks self-supervised.
    chapter: 07-synthetic-graphs
    section: targets-for-nothing
  - prompt: Several graphs are batched into one. What does the batch's adjacency matrix look like?
    answer: Block-diagonal, with a block for each graph
    distractors:
      The sum of the graphs' padded matrices: A sum would merge nodes of different graphs that share an index.
      Dense, with an edge between every two graphs: Such edges would pass messages between unrelated graphs.
      The product of the graphs' padded matrices: A product would count walks that mix the edges of different graphs.
    explanation: No edge joins two graphs, so no message passes between them.
    chapter: 07-synthetic-graphs
    section: many-graphs-as-one
  - prompt: In denoising, the encoder is accidentally given the graph with its masked edges still in it. What do you observe?
    answer: A lower training loss, and a worse model
    distractors:
      A higher training loss, and a worse model: Seeing the target edges makes the training task easier, not harder.
      A lower training loss, and a better model: The lower loss comes from information that is absent at test time.
      No change to either: The encoder passes messages along those edges, so its outputs change.
    explanation: The model learns to detect edges that it can already see. That shortcut is gone when the edges really are missing.
    chapter: 08-denoising
    section: what-went-wrong
  - prompt: Why does the centrality task predict which of two nodes ranks higher, rather than their values?
    answer: The values' scale depends on the graph
    distractors:
      The values are too slow to compute exactly: A ranking's targets are computed from the same values, at the same cost.
      A squared error has no gradient on a graph: A squared error is differentiable, whatever model produced the prediction.
      A ranking needs no targets at all: It needs the true order of each pair, which comes from the centralities.
    explanation: PageRank, for one, sums to 1, so its values shrink as a graph grows. An order means the same in every graph.
    chapter: 09-centrality
    section: why-rank
  - prompt: A linear probe predicts PageRank well from a pre-trained layer. What else do you need to conclude that pre-training put it there?
    answer: The same probe on a random encoder
    distractors:
      The same probe with more hidden layers: A deeper probe can compute more by itself, so it says less about the encoder.
      The probe's accuracy on its training nodes: That measures the probe's fit, not where the information came from.
      The final value of the pre-training loss: A low loss does not show what the layer held before training.
    explanation: The input already encodes the degree, which predicts much of PageRank. Only the gap over the control is due to training.
    chapter: 11-all-tasks
    section: what-did-each-layer-learn

Adaptation:
  - prompt: Why can feature extraction run the encoder just once for a graph?
    answer: The encoder's weights are frozen
    distractors:
      The task has only a few labelled nodes: Fine-tuning has equally few labels, yet runs the encoder at every step.
      The task model uses only the last layer: It mixes several layers, and the choice of layer does not decide whether outputs change.
      The encoder was trained on synthetic graphs: The source of the weights does not matter, only whether they still change.
    explanation: Neither the weights nor the inputs change, so the outputs can be cached. Fine-tuning must recompute them at every step.
    chapter: 12-feature-extraction
    section: freeze-the-encoder
  - prompt: Why does fine-tuning often give the encoder a lower learning rate than the new output layer?
    answer: Large updates can erase what it has learned
    distractors:
      A deep network receives no gradient otherwise: The learning rate scales the update. It does not change the gradient.
      It makes each training step cheaper: A step costs the same at any learning rate.
      It keeps the test labels from leaking: Leakage depends on which data are used, not on the learning rate.
    explanation: This is catastrophic forgetting. The output layer starts from random weights and has nothing to lose.
    chapter: 13-fine-tuning
    section: a-first-try-and-what-it-forgot
  - prompt: A multi-label classifier needs a decision threshold. On which data do you choose it?
    answer: The validation set
    distractors:
      The test set: The test score would then include the benefit of that choice.
      The validation and test sets together: The test labels would still influence the choice.
      The pre-training corpus: The corpus has none of this task's labels.
    explanation: A threshold is a hyperparameter. Any choice made on test data makes the test score optimistic.
    chapter: 14-graphs-and-links
    section: new-graphs-many-labels
  - prompt: Which control isolates the effect of pre-training?
    answer: The same model with random weights, tuned as carefully
    distractors:
      The same model with random weights, at default settings: The gain would then mix pre-training with tuning.
      A smaller model with random weights, tuned as carefully: The gain would then mix pre-training with model size.
      The best score that earlier papers report: Those scores come from other models, and often from other splits.
    explanation: A control differs in one thing only. If it gets less tuning, the gain includes the effect of tuning.
    chapter: 16-reading-results
    section: a-mistake-a-grid-that-is-too-narrow
  - prompt: The 95% confidence interval of a gain includes zero. What follows?
    answer: These runs do not show which method is better
    distractors:
      The two methods are equally good: Zero is only one of the values that the interval contains.
      The control is better with probability 95%: The 95% is how often such intervals cover the true gain, not the probability that one method wins.
      More seeds would give the same interval: The interval tends to narrow as seeds are added.
    explanation: The data are compatible with a gain and with a loss. The interval's ends say how large either could be.
    chapter: 15-results
    section: is-a-difference-larger-than-the-noise

Beyond the paper:
  - prompt: One operation takes a fifth of a training step. If it took no time at all, how much faster would the step run?
    answer: 1.25 times
    distractors:
      1.2 times: The speed-up is the old time divided by the new time, not one plus the fraction saved.
      2 times: That would require removing half of the step's time.
      5 times: That would require removing four fifths of the step's time.
    explanation: Four fifths of the time remain, and 1 / 0.8 = 1.25. This is Amdahl's law.
    chapter: 17-speed
    section: where-the-time-goes
  - prompt: Why can the backward pass of the product PH reuse the forward kernel and the same matrix?
    answer: P is symmetric
    distractors:
      P is sparse: Sparsity makes the product cheap, but a sparse matrix can differ from its transpose.
      P is its own inverse: The backward pass needs no inverse, and applying P twice does not undo it.
      The rows of P sum to one: Under the GCN's normalisation they generally do not, and row sums say nothing about the transpose.
    explanation: The gradient with respect to H is the transpose of P times the incoming gradient, and P equals its transpose.
    chapter: 17-speed
    section: a-product-that-stores-no-messages
  - prompt: Two runs of node2vec on one graph give different coordinates, yet similar dot products. What maps one set of embeddings near the other?
    answer: An orthogonal matrix
    distractors:
      A permutation of the nodes: Both runs number the nodes in the same way.
      A shift by a constant vector: A shift changes the dot products.
      A scale factor for each node: Rescaling a node's vector changes its dot products.
    explanation: Rotations and reflections preserve dot products, so the loss cannot determine them. Procrustes alignment finds the best one.
    chapter: 18-features
    section: embeddings-across-graphs
  - prompt: Neighbours in a graph usually have different labels. Which method suffers most?
    answer: Label propagation
    distractors:
      Predicting the majority class: It ignores the edges, so the neighbours' labels cannot mislead it.
      A classifier on node degrees: It counts the neighbours, but never reads their labels.
      A classifier on each node's own features: It does not look at the neighbours at all.
    explanation: Label propagation assumes homophily. The other three never use a neighbour's label.
    chapter: 19-label-completion
    section: three-ways-for-labels-to-depend-on-structure
  - prompt: In stacking, why is each base predictor scored only on labels that it was not given?
    answer: A predictor that has seen a label can copy it
    distractors:
      Folds increase the number of labelled nodes: Folds only partition the labels that are already known.
      Folds make the predictors faster to compute: They cost more, because each predictor runs once for each fold.
      Each predictor needs a class of its own: Every predictor gives a probability for every class.
    explanation: Scored on labels that it was given, a predictor looks better than it is, and the stacking model would give it too much weight.
    chapter: 19-label-completion
    section: comparing-predictors-out-of-fold

The field today:
  - prompt: A PyG Data object stores node numbers in an attribute named pairs. What does DataLoader do with them when it batches several graphs?
    answer: It concatenates them without shifting them
    distractors:
      It shifts them as it shifts edge_index: The loader cannot tell from the values that they are node numbers.
      It leaves the attribute out of the batch: Every attribute goes into the batch.
      It raises an error about an unknown attribute: A Data object accepts any attribute, so this mistake is silent.
    explanation: The loader decides by an attribute's name. These numbers would point into the first graph; named pair_index, they would be shifted.
    chapter: 21-pytorch-geometric
    section: a-mistake-indices-that-the-loader-does-not-know-about
  - prompt: All nodes have the same input. Which pair of graphs can no GCN, GraphSAGE, GAT or GIN tell apart?
    answer: A cycle of six nodes, and two separate triangles
    distractors:
      A cycle of six nodes, and a path of six nodes: The path's ends have degree 1, which a sum over neighbours detects.
      A path of six nodes, and a star of six nodes: The star's centre has degree 5, and no node of the path does.
      A star of six nodes, and two separate triangles: The star has degrees 5 and 1, whereas every node of a triangle has degree 2.
    explanation: In both graphs all six nodes have degree 2, so the Weisfeiler-Leman test, which bounds these layers, gives every node one colour.
    chapter: 22-other-layers
    section: two-graphs-that-no-gcn-separates
  - prompt: In GRACE, what forms a positive pair with a node?
    answer: The same node in the other augmented view
    distractors:
      A neighbour in the same augmented view: GRACE treats every other node as a negative sample, even a neighbour.
      A node that has the same class label: GRACE is self-supervised, and never sees a label.
      The mean of all nodes in the graph: That is the summary that DGI uses.
    explanation: InfoNCE pulls a node's two views together and pushes the other nodes away. It is DGI that contrasts nodes with a summary of the graph.
    chapter: 23-contrastive-learning
    section: two-views-of-one-graph
  - prompt: What does GraphMAE learn to reconstruct?
    answer: The features of masked nodes
    distractors:
      The edges of masked nodes: GraphMAE leaves the edges in its input, so they need no reconstruction.
      The labels of masked nodes: GraphMAE is self-supervised, and never sees a label.
      The centralities of masked nodes: Centralities are the targets of chapter 9's pretext task.
    explanation: It replaces some nodes' features by a mask token and recovers them from the neighbourhood, with no negative samples.
    chapter: 24-masked-autoencoders
    section: filling-in-the-blanks
  - prompt: Why does a transformer that attends over all pairs of nodes need a positional encoding?
    answer: Its attention does not otherwise use the edges
    distractors:
      Its attention is not otherwise permutation equivariant: Attention over a set is already permutation equivariant.
      Its cost would otherwise be quadratic in the nodes: The cost is quadratic with or without an encoding.
      It could not otherwise handle graphs of different sizes: Attention accepts any number of nodes.
    explanation: Full attention treats the nodes as a set. Laplacian eigenvectors or random-walk probabilities put the structure into the inputs.
    chapter: 25-graph-transformers
    section: the-transformer-layer
  - prompt: A batch has one seed node. Each of two layers needs its target nodes' own vectors, and samples 10 neighbours of each afresh. At most how many nodes' inputs are read?
    answer: "121"
    distractors:
      "21": That adds 10 nodes for each layer, but every target node samples its own 10.
      "100": That omits the target nodes' own vectors.
      1,024: That is 2 to the power of 10. The number of layers belongs in the exponent.
    explanation: The last layer needs the seed and 10 neighbours. Those 11 are the first layer's targets, and each needs itself and 10 more. That makes 11 × 11, however large the graph is.
    chapter: 26-neighbour-sampling
    section: sample-the-neighbours
