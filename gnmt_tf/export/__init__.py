"""The TFLite and SavedModel writers, and the verification of what they write."""
