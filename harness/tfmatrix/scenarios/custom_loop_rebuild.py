# /// script
# [tool.tfmatrix]
# title = "A custom training loop is slower once it has been rebuilt"
# source = "TensorFlow issue 47971"
# claim = "On 2.4.1 the first round takes 114 s and later ones 124-128 s, despite clear_session."
# claimed = { on = "2.4", larger = true }
# suspect = "steps of the second round, with dataset, model, optimizer and tf.function rebuilt"
# control = "steps of the first round"
# cause = """
# None found at this size: 20,000 rows for the report's 300,000, and one epoch before the rebuild.
# run_functions_eagerly(False) restates the default."""
# advice = "Nothing."
# metric = "time"
# threshold = 1.08
# threshold-reason = "Just under the smallest slowdown claimed, 124 s against 114 s."
# needs = ["tf.function"]
# [tool.tfmatrix.workarounds]
# restate_default = "run_functions_eagerly(False)"
# one_dataset = "building the dataset once"
# ///
import gc
from typing import Any

import numpy as np
import tensorflow as tf

from tfmatrix.worker import compat
from tfmatrix.worker.compat import FOREVER, Lap, keras, layers

ROWS = 20_000  # the report has 300,000; this shortens the epoch
EARLIER_STEPS = ROWS // 100
X, Y = np.random.rand(ROWS, 100), np.random.rand(ROWS, 5)


def dataset() -> Any:
    rows = tf.data.Dataset.from_tensor_slices((X, Y))
    return rows.shuffle(ROWS).repeat().batch(100).prefetch(tf.data.experimental.AUTOTUNE)


def one_round(steps: int, lap: Lap = lambda: None, data: Any = None) -> None:
    keras.backend.clear_session()
    gc.collect()
    batches = iter(dataset() if data is None else data)
    stack = [layers.Dense(100, activation="relu", dtype="float64") for _ in range(4)]
    model = keras.Sequential([*stack, layers.Dense(5, dtype="float64")])
    optimizer = compat.adam()

    def step() -> None:
        x, y = next(batches)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - y))
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))

    compiled_step = tf.function(step)
    for _ in range(steps):
        compiled_step()
        lap()


def control(lap: Lap) -> None:
    compat.eager_mode()
    one_round(FOREVER, lap)


def suspect(lap: Lap, data: Any = None) -> None:
    compat.eager_mode()
    one_round(EARLIER_STEPS, data=data)
    one_round(FOREVER, lap, data)


def restate_default(lap: Lap) -> None:
    compat.require("tf.config.run_functions_eagerly")
    tf.config.run_functions_eagerly(False)
    suspect(lap)


def one_dataset(lap: Lap) -> None:
    compat.eager_mode()
    suspect(lap, dataset())
