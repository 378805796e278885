"""Robust sparse regression estimators. They work with no study at all."""
