"""Tables on either side: data frames, Arrow, Parquet, CSV and JSON Lines."""
