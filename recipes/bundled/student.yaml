# What the distillation rounds share. The vocabulary and the architecture are those of configs/tatoeba-en-de.yaml.
text:
  max_pieces: 150
model:
  dropout: 0.0
training:
  batch_pieces: 3072
  dev_interval: 1500
search:
  shortlist: true
