"""The rules that choose t, the variables and the least scale from the data."""
