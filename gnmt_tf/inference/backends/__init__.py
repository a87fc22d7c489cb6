"""One backend for each runtime that `Translator` can use, and the readers of the export formats."""
