# Everyday English to German, from Tatoeba's raw text. The bundled model started as such a run.
text:
  vocabulary_size: 6000
model:
  width: 192
  encoder_layers: 3
  decoder_layers: 2
  attention_width: 48
  dropout: 0.1
training:
  max_steps: 13000
  batch_pieces: 2048
  learning_rate: 0.004
