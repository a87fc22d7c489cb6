"""The tables behind the text rules: token kinds, character classes and the source profile."""
