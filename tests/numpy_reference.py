"""The paper's equations in NumPy, for one sentence and one step at a time."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def randomize_weights(layer, standard_deviation=0.7):
    """The default is large enough that the clips take effect."""
    rng = np.random.default_rng(0)
    for weight in layer.trainable_weights:
        weight.assign(rng.normal(0, standard_deviation, weight.shape))


def apply_projection(layer, x):
    return layer.kernel.numpy() @ x + (0 if layer.bias is None else layer.bias.numpy())


def apply_cell(gates, c, delta):
    i, f, o, g = np.split(gates, 4)
    c = np.clip(c * sigmoid(f) + sigmoid(i) * np.tanh(g), -delta, delta)
    return c * sigmoid(o), c


def apply_lstm(layer, inputs, delta, residual=False, contexts=None):
    m = c = np.zeros(layer.units)
    outputs = []
    for time, x in enumerate(inputs):
        gates = apply_projection(layer.input_gates, x) + apply_projection(layer.recurrent_gates, m)
        if contexts is not None:
            gates += apply_projection(layer.context_gates, contexts[time])
        m, c = apply_cell(gates, c, delta)
        outputs.append(np.clip(m + x, -delta, delta) if residual else m)
    return np.array(outputs)


def apply_attention(layer, query, values):
    v = layer.score_vector.numpy()
    hidden = [np.tanh(apply_projection(layer.query, query) + apply_projection(layer.key, row)) for row in values]
    weights = softmax(layer.score_scale.numpy() * np.array(hidden) @ (v / np.linalg.norm(v)))
    return weights @ values, weights


def compute_logits(model, source, target, delta):
    settings, encoder, decoder = model.settings, model.encoder, model.decoder
    residuals_from = settings.residuals_from or np.inf
    x = model.source_embedding.kernel.numpy()[source] * model.embedding_scale
    x = np.hstack([apply_lstm(encoder.rightward, x, delta), apply_lstm(encoder.leftward, x[::-1], delta)[::-1]])
    for depth, layer in enumerate(encoder.stack, 2):
        x = apply_lstm(layer, x, delta, depth >= residuals_from)

    y = model.target_embedding.kernel.numpy()[[0, *target[:-1]]] * model.embedding_scale
    y = apply_lstm(decoder.bottom, y, delta)
    queries = [np.zeros_like(y[0]), *y[:-1]] if settings.query_previous_step else y
    contexts = [apply_attention(decoder.attention, query, x)[0] for query in queries]
    for depth, layer in enumerate(decoder.stack, 2):
        y = apply_lstm(layer, y, delta, depth >= residuals_from, contexts)
    if settings.context_to_softmax:
        y = y + [apply_projection(decoder.shortcut, context) for context in contexts]
    return np.clip([apply_projection(model.output_projection, row) for row in y], -25, 25)


def compute_cross_entropy(logits, labels, smoothing=0.0):
    class_count = logits.shape[-1]
    distributions = np.eye(class_count)[labels] * (1 - smoothing) + smoothing / class_count
    return -(np.log(softmax(np.asarray(logits, float))) * distributions).sum(-1)
