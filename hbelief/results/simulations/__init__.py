"""`bootstrap` and `recover`: from a fit or a task, through simulated logs, to a folder and a page."""
