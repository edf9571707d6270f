"""The result of a fit, how it is made, and its folder."""
