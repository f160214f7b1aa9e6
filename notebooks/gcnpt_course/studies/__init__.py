"""Studies that the chapters record beside the two results tables."""

__all__ = ["alignment", "controls", "features", "graph_statistics"]
