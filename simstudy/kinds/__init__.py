"""The two kinds of study. The core meets them only through `study/kinds.py`."""
