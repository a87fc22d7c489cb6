"""Translate with an exported SavedModel. Requires only `pip install tensorflow`.

python saved_model_client.py MODEL_DIRECTORY "A paragraph." ...
"""

import sys

import tensorflow as tf

if __name__ == "__main__":
    model = tf.saved_model.load(sys.argv[1])
    outputs = model.signatures["serving_default"](text=tf.constant(sys.argv[2:], tf.string))
    for translation, is_truncated in zip(outputs["text"].numpy(), outputs["truncated"].numpy(), strict=True):
        print(translation.decode())
        if is_truncated:
            print("That paragraph or its translation reached the length limit. Split it.", file=sys.stderr)
