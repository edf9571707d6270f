"""Figures and the HTML page. Formats results and computes none."""
