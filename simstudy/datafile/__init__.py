"""A user's own table of data, from a text file or a workbook to a fit and its diagnostics."""
