import gc
import os

# Tests run side by side, so more BLAS threads would only wait for each other. This must precede the import of NumPy.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# At the default threshold, about a tenth of importing and compiling goes to garbage collection.
gc.set_threshold(100_000)
