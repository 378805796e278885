"""The methods that a study compares MTE with."""
