"""The built-in learners, one file for each family. `learners.lookup` lists them."""
