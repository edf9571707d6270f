"""Whether a conclusion would survive a sceptic: recovery studies and the bootstrap, over simulated logs."""
