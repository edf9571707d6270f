"""Text with mathematics, tables and citations, and how each of HTML, plain text, LaTeX and Word sets it."""
