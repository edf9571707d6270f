"""What simulation says of a fit: replays, behaviour, recovery, power and the bootstrap."""
