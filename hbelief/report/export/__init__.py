"""A result's figures, tables and methods, as the files that a manuscript needs."""
