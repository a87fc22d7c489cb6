import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from processes import Process

from gnmt_tf.data import buckets
from gnmt_tf.data.shards import ChunkEncoder, write_shards
from gnmt_tf.text.vocabulary import Vocabulary
from gnmt_tf.training import equivalence
from gnmt_tf.training.backends.tensorflow.strategies import LocalStrategy
from gnmt_tf.training.schedules import StepParameters

ONE_DEVICE = LocalStrategy(tf.distribute.get_strategy(), "on the CPU")


def test_step_matches_keras_adamw_and_sgd_on_the_mean_loss():
    context, expected = (
        equivalence.create_small_context({"model.init_range": 0.9, "model.encoder_layers": 3}, ONE_DEVICE)
        for _ in range(2)
    )
    weights = expected.model.trainable_weights
    adam = keras.optimizers.AdamW(0.01, weight_decay=0.05, beta_2=0.98, global_clipnorm=5.0)
    adam.exclude_from_weight_decay(var_names=["bias", "^g$", "^v$"])
    sgd = keras.optimizers.SGD(0.01, global_clipnorm=5.0)
    batch, norms = next(equivalence.generate_batches()), []
    expected.model.delta.assign(8.0)
    for step, optimizer in [(0, sgd), (0, adam), (1, adam)]:
        result = context.step(*batch, StepParameters(step, 0.01, 8.0, use_sgd=optimizer is sgd))
        with tf.GradientTape() as tape:
            loss = tf.divide(*expected.model.compute_loss_sum(*batch, training=True))
        optimizer.apply([tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, weights)], weights)
        assert result.loss == pytest.approx(float(loss), rel=1e-4)
        norms.append(result.gradient_norm)
    assert min(norms[:2]) > 5  # so both optimizers clip
    for actual, weight in zip(context.model.trainable_weights, weights, strict=True):
        np.testing.assert_allclose(actual, weight, atol=1e-4)

    before = context.model.get_weights()
    assert not np.isfinite(
        context.step(*batch, StepParameters(3, 0.01, 8.0, use_sgd=False, loss_scale=3e38)).gradient_norm
    )
    np.testing.assert_equal(context.model.get_weights(), before)
    assert all(np.isfinite(variable.numpy()).all() for variable in context.variables)


@pytest.mark.slow
def test_each_partitioning_and_precision_gives_the_single_device_update(tmp_path):
    with Process(tmp_path / "log", "from gnmt_tf.training.equivalence import main; raise SystemExit(main())") as check:
        assert check.wait_for_exit_code() == 0, check.read_output()
    assert check.read_output().count("\nok ") == 5


PIPELINE_GRAPH = """
import json
from gnmt_tf.training import equivalence
from gnmt_tf.training.schedules import StepParameters
settings = {"training.strategy": "model_parallel", "training.devices": 2, "model.dropout": 0.1}
settings["model.encoder_layers"] = 3
context = equivalence.create_small_context(settings)
batch = next(equivalence.generate_batches())
function, _ = context.step.get_step_function(batch, StepParameters(0, 1, 1, use_sgd=False))
encoder, decoder = context.model.encoder, context.model.decoder
layers = [encoder.rightward, encoder.leftward, *encoder.stack, decoder.bottom, *decoder.stack]
print(json.dumps({
    "weights": [sorted({weight.value.device[-1] for weight in layer.weights}) for layer in layers],
    "operations": [
        [op.name, op.type, op.device[-1:], [x.op.name for x in op.inputs] + [x.name for x in op.control_inputs]]
        for op in function.get_concrete_function().graph.get_operations()
    ],
}))
"""


def test_model_parallel_layers_alternate_devices_and_overlap(tmp_path):
    with Process(tmp_path / "log", PIPELINE_GRAPH) as process:
        assert process.wait_for_exit_code() == 0, process.read_output()
    graph = json.loads(process.read_output().splitlines()[-1])
    assert graph["weights"] == [[device] for device in "010101"]
    dependencies = {}
    for name, _, _, inputs in graph["operations"]:
        dependencies[name] = set(inputs).union(*(dependencies.get(earlier, ()) for earlier in inputs))
    loops = [(name, device) for name, op_type, device, _ in graph["operations"] if op_type.endswith("While")]
    forward, backward = loops[:12], loops[12:]  # two micro-batches through six layers
    assert "".join(device for _, device in forward) == "100101" * 2  # the backward layer is called first
    assert sorted(device for _, device in backward) == ["0"] * 6 + ["1"] * 6
    first_loops, second_loops = [name for name, _ in forward[:6]], [name for name, _ in forward[6:]]
    for below, above in (1, 2), (2, 3), (4, 5):
        assert first_loops[below] in dependencies[first_loops[above]]
        # The upper layer can run on one micro-batch while the lower layer runs on the next.
        assert second_loops[below] not in dependencies[first_loops[above]]
        assert first_loops[above] not in dependencies[second_loops[below]]
    assert [device for _, op_type, device, _ in graph["operations"] if op_type == "Exp" and device] == ["0", "1"] * 2


@pytest.mark.slow
def test_xla_step_is_compiled_in_advance_for_each_bucket(tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "MAX_BUCKET_COUNT", 2)
    overrides = {"training.batch_pieces": 16}
    overrides["model.dropout"] = 1e-9  # masks are drawn, and drop nothing
    xla_strategy = LocalStrategy(tf.distribute.get_strategy(), "on the CPU", use_xla=True)
    reference, compiled = (
        equivalence.create_small_context(overrides, strategy) for strategy in (ONE_DEVICE, xla_strategy)
    )
    shard_set = write_shards([("a", "bc"), ("abcdefghijk", "g")] * 8, 16, ChunkEncoder(Vocabulary(()), 50), tmp_path)
    batches = compiled.iter_batches(shard_set.paths, first_step=0)
    np.testing.assert_equal(
        *([variable.numpy() for variable in context.variables] for context in (compiled, reference))
    )
    functions = set()
    for step in range(10):
        batch, parameters = next(batches), StepParameters(step, 0.01 / (step + 1), 10.0 - step, use_sgd=False)
        function, _ = compiled.step.get_step_function(batch, parameters)
        assert function.experimental_get_tracing_count() == 1
        np.testing.assert_allclose(compiled.step(*batch, parameters), reference.step(*batch, parameters), rtol=1e-3)
        functions.add(function)
    assert len(functions) == 2
    graph = function.get_concrete_function()
    assert graph.function_def.attr["_XlaMustCompile"].b
    assert "DT_STRING" not in str(graph.graph.as_graph_def())  # a TPU has no strings


MIRRORED_XLA_STEP = """
import tensorflow as tf
from gnmt_tf.training.backends.tensorflow.devices import select_local_devices
from gnmt_tf.training.backends.tensorflow.strategies import LocalStrategy
from gnmt_tf.training.equivalence import compute_updates, create_small_context
from gnmt_tf.training.objectives.likelihood import LikelihoodObjective

def compute_loss_sum(objective, source, target, progress):  # uses the rows, a seed and all weights, without loops
    model = objective.model
    scale = tf.reduce_sum(model.decoder.dropout(tf.cast(source, tf.float32)[..., None], training=True))
    loss = scale * tf.add_n([tf.nn.l2_loss(weight) for weight in model.trainable_weights])
    return loss, tf.math.count_nonzero(target, dtype=tf.float32)

LikelihoodObjective.compute_loss_sum = compute_loss_sum
mirrored = LocalStrategy(tf.distribute.MirroredStrategy(select_local_devices(2)), "", use_xla=True)
updates = [
    compute_updates(create_small_context({"model.dropout": 1e-9}, strategy))
    for strategy in (mirrored, LocalStrategy(tf.distribute.get_strategy(), ""))
]
assert all(actual.compute_error(expected) < 1e-4 for actual, expected in zip(*updates, strict=True))
"""


@pytest.mark.slow
def test_mirrored_xla_step_gives_the_single_device_update(tmp_path):
    with Process(tmp_path / "log", MIRRORED_XLA_STEP) as process:
        assert process.wait_for_exit_code() == 0, process.read_output()


FIT_IN_STRATEGY_SCOPE = """
import keras, numpy as np, tensorflow as tf
from gnmt_tf import GNMT, Vocabulary, make_batches
from gnmt_tf.training.backends.tensorflow.devices import select_local_devices
with tf.distribute.MirroredStrategy(select_local_devices(2)).scope():
    model = GNMT(256, width=16, encoder_layers=2)
    model.compile(optimizer=keras.optimizers.Adam(0.02), jit_compile=False)
three_row_batches = make_batches([("ab", "cd"), ("e", "fgh"), ("ij", "k")], Vocabulary(()))
losses = model.fit(three_row_batches, epochs=7, shuffle=False, verbose=0).history["loss"]
assert abs(losses[0] - np.log(256)) < 0.5, losses  # not multiplied or divided by the replica count
assert losses[-1] < 0.8 * losses[0], losses
np.testing.assert_array_equal(*model.output_projection.kernel.value.values)
"""


@pytest.mark.slow
def test_model_fits_in_a_user_strategy_scope(tmp_path):
    with Process(tmp_path / "log", FIT_IN_STRATEGY_SCOPE) as process:
        assert process.wait_for_exit_code() == 0, process.read_output()
