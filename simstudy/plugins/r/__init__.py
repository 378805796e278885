"""Generators, methods and measures that are written in R.

loaded.py     one function of a user's file, as the engine calls it
generator.py  one that draws data
session.py    the R process that serves the file, and runs driver.R
installed.py  where R and its packages are
serial.py     R's own binary format, in which the two languages talk
to_r.py       Python's data as R's
from_r.py     R's data as Python's
results.py    what R functions return, as the records that Python's would
"""

from simstudy.plugins.r.generator import RGenerator
from simstudy.plugins.r.loaded import Answer, LoadedR, describe_r
from simstudy.plugins.r.session import RError, close_sessions

__all__ = ["Answer", "LoadedR", "RError", "RGenerator", "close_sessions", "describe_r"]
