"""The model as Triton's GPU.

Triton imports `compiler` and `driver` through our entry point while it is itself half imported. The driver offers itself
only under `wavecheck exec`.
"""
