"""One compiled density for mixed models, and sampling it."""
