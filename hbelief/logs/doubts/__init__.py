"""Signs that a log has been misread. Each check stops and offers both readings, or adds a note."""
