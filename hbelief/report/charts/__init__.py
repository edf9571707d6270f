"""Every figure as a plain value: what it shows, in words and numbers, and how to draw its panels."""
