"""Reading corpora, learning vocabularies, segmenting and rejoining text."""
