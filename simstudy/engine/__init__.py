"""Works out what is missing and computes it. Knows no statistics."""
