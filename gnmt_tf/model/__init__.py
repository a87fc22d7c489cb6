"""The network, as Keras layers. Numbers in brackets are equations of Wu et al. 2016 (arXiv 1609.08144)."""
