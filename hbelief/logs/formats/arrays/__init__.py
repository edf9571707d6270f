"""Files that hold variables and not one table: what MATLAB and R save, and JSON of that kind."""
