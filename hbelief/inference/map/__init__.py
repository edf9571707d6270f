"""Each subject's maximum a posteriori estimates, and what is made of them."""
