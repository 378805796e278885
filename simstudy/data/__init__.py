"""Data sets as pure functions of a seed, a design and a replication number."""
