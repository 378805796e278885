"""Figures from stored results, readable in greyscale and by the colour-blind."""
