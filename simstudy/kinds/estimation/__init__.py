"""Studies of any estimator or test: a generator gives any data, and methods give estimates."""
