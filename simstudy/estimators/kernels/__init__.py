"""The compiled loops. A design is stored as Z, with one row per variable and one column per observation."""
