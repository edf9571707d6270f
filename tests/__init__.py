import os

# Tests run side by side, so more BLAS threads would only wait for each other. This must precede the import of NumPy.
os.environ.setdefault("OMP_NUM_THREADS", "1")
