# OpenNMT-py's attentional LSTM for Multi30k. Paths are relative to the output directory of opennmt_train.py.
data:
  multi30k: {path_src: train.pieces.en, path_tgt: train.pieces.de}
save_data: data
src_vocab: vocabulary
share_vocab: true
overwrite: true
bucket_size: 29000
num_workers: 0

encoder_type: brnn
decoder_type: rnn
rnn_type: LSTM
layers: 2
hidden_size: 256
word_vec_size: 256
global_attention: mlp
share_embeddings: true
share_decoder_embeddings: true
model_dtype: fp32

seed: 1
batch_size: 128
dropout: [0.3]
label_smoothing: 0.1
optim: adam
learning_rate: 0.003
learning_rate_decay: 0.5
start_decay_steps: 1500
decay_steps: 500
train_steps: 3000
save_checkpoint_steps: 250
save_model: lstm
report_every: 10
