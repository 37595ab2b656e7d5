"""A model on loopback that keeps its own bill, in the wire formats of three providers."""
