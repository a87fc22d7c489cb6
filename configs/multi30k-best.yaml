# The highest BLEU on Multi30k, English to German or French, on the lowercased and tokenized files (data/task1/tok).
text:
  vocabulary_size: 5000
  augment: false
model:
  width: 192
  encoder_layers: 2
  decoder_layers: 2
  attention_width: 48
  dropout: 0.25
  consistency: 1.5
training:
  max_steps: 10000
  learning_rate: 0.005
  weight_decay: 0.12
  batch_pieces: 1536
  bleu_tokenizer: none
search:
  alpha: 0.6
  beta: 0.1
