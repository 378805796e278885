"""The compiled loops.

`Z` has one row for each variable and one column for each observation. Kernels are written as plain loops,
because array expressions multiply the time that numba takes to compile them. An index is cast to `np.uint64`
where that spares numba's check for a negative one, which would keep the loop from vectorising.
"""
