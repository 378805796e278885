"""The HTML report: one self-contained page on a stored study."""
