"""The hierarchical model's compiled density, and sampling it."""
