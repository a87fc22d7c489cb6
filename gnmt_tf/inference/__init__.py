"""The translator, its back ends, and scoring translations against references."""
