"""Timings and slow studies. Run each as `python -m benchmarks.NAME` while the machine is otherwise idle."""
