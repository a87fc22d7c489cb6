"""Train a translator with Keras's `fit`:  python fit.py SOURCE TARGET RUN"""

import sys

import gnmt_tf  # before Keras, so that it can enable TensorFlow's oneDNN kernels

import keras

source, target, run = sys.argv[1:]
pairs = gnmt_tf.read_pairs(source, target)
dev_pairs, training_pairs = pairs[::20], [pair for index, pair in enumerate(pairs) if index % 20]
vocabulary = gnmt_tf.Vocabulary.learn(training_pairs, size=4000)
batches = gnmt_tf.make_batches(training_pairs, vocabulary)

model = gnmt_tf.GNMT(vocabulary=vocabulary, width=192, encoder_layers=2)
learning_rate = keras.optimizers.schedules.CosineDecay(4e-3, decay_steps=12 * len(batches))
model.compile(keras.optimizers.AdamW(learning_rate, beta_2=0.98, global_clipnorm=5.0))
early_stopping = keras.callbacks.EarlyStopping("val_bleu", patience=3, start_from_epoch=2, restore_best_weights=True)
callbacks = [gnmt_tf.AnnealClipping(steps=2 * len(batches)), gnmt_tf.ValidationBLEU(dev_pairs), early_stopping]
model.fit(batches, epochs=12, shuffle=False, callbacks=callbacks)  # the dataset shuffles itself
gnmt_tf.save_run(run, model, vocabulary, training_pairs)
print(model.generate(dev_pairs[0][0]))
