# WMT'14 English to German: the architecture and schedule of Wu et al. 2016.
text:
  vocabulary_size: 32000
  augment: false
model:
  width: 1024
  encoder_layers: 8
  decoder_layers: 8
  attention_width: 1024
  residuals_from: 3
  wide_bidirectional: true
  query_previous_step: true
  context_to_softmax: false
  share_embeddings: false
  init_range: 0.04
  label_smoothing: 0
  dropout: 0.3
training:
  max_steps: 2000000
  batch_pieces: 4096 # about the paper's 128 sentences
  optimizer: paper # Adam for 60k steps, SGD at 0.5, and from step 1.2M a halving every 200k
  learning_rate: 0.0002
  warmup_steps: 1
  weight_decay: 0
search:
  beam_size: 8
  alpha: 0.2
  beta: 0.2
