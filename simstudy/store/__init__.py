"""A results folder: the manifest, and every fit in Parquet files that never change once written."""
