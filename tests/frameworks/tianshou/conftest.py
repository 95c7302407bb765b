import os

# Numba takes longer to compile Tianshou's few kernels than these tests take to run them as plain Python.
os.environ.setdefault("NUMBA_DISABLE_JIT", "1")
