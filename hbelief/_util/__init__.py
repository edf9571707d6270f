"""What every package shares: errors, files, seeds, progress and workers."""
