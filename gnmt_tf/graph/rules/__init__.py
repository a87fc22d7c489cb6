"""The text rules as graph operations: what the model reads, and what is copied around it."""
