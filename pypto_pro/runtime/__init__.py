"""Compiles kernels on demand and launches them."""
