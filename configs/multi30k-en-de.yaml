# Multi30k English to German, on the lowercased and tokenized files (data/task1/tok), like the published scores.
text:
  vocabulary_size: 4000
  augment: false
model:
  width: 192
  encoder_layers: 2
  decoder_layers: 2
  attention_width: 48
  dropout: 0.2
training:
  max_steps: 9000
  learning_rate: 0.005
  weight_decay: 0.1
  batch_pieces: 1024
  bleu_tokenizer: none
