"""Translation of catalogues, subtitles and markup: one adapter for each format, over `Translator`."""
