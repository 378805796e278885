"""`python -m simstudy`, which a debugger can start."""

from simstudy.cli import main

main()
