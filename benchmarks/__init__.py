"""Speed and memory beside other tools. `make bench` runs them all."""
