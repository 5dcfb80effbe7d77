"""Read tables from text files, archives, workbooks, Parquet files and data frames."""
