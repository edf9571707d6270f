"""From a file, or a table in memory, to tables of cells with named columns."""
