"""Users' code and the built-in methods: finding, describing, fingerprinting and isolating it."""
