"""Schubert, Jagadish, Binz and Schulz (2024), from their published logs and fits."""
