"""Studies that the chapters record beside the two results tables."""

__all__ = ["adaptation", "alignment", "controls", "features", "graph_statistics"]
