"""From a summary to what goes into a paper: tables, macros, figures and the report."""
