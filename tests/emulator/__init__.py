"""A GPU on the CPU, so that the real kernels and the real CuPy host code run in every test run.

``compiler`` builds a ``.cu`` file with g++ against ``include/``, and ``launch`` runs it under
``runtime/``, which checks every memory access. ``modules`` installs a ``cupy`` that is NumPy
inside. None of it says anything about speed, a GPU's rounding, or cuBLAS and cuSOLVER.
"""
