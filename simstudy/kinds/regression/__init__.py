"""Linear regression as a kind of study: its designs, real data, fits and measures."""
