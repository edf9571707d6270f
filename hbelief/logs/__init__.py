"""Read and check choice logs."""
