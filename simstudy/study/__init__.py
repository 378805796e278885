"""The study file, and the resolved study that it describes."""
