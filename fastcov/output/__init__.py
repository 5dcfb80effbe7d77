"""Tables, exports and the report, made from results."""
