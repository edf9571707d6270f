"""Lefebvre, Summerfield and Bogacz (2022): A normative account of confirmation bias during reinforcement learning."""
