"""Drives the compiled solvers at any size."""
