"""One parser for each file format, shared by corpora and documents. Each imports its library on first use."""
