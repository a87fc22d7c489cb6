# 8.5 million weights. A smaller parent grows to this size.
text:
  vocabulary_size: 10000
  max_pieces: 120
model:
  width: 320
  encoder_layers: 4
  decoder_layers: 2
  attention_width: 96
  dropout: 0.0
training:
  batch_pieces: 3072
  learning_rate: 0.002
  max_steps: 10000
  dev_interval: 2000
search:
  shortlist: true
