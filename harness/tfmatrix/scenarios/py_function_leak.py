# /// script
# [tool.tfmatrix]
# title = "tf.py_function keeps its tensors"
# source = "TensorFlow issue 35010"
# claim = "On 1.14-2.6, memory grows with each eager call of tf.py_function."
# claimed = { on = "1.14..2.6" }
# suspect = "eager tf.py_function calls on 200 KB tensors"
# control = "tf.numpy_function"
# cause = """
# Up to 2.6 each eager call keeps its tensors, for a gradient that never comes. Later releases
# free those, but still keep a wrapper of the function for each call: 4 KB on 2.7-2.9, and ten
# times that from 2.10. The process grows by more than it keeps, because the wrappers leave holes
# that malloc does not reuse for tensors. That can take 2,000 calls to begin."""
# advice = "Use tf.numpy_function where no gradient is needed."
# metric = "memory-growth"
# steps = 4000
# threshold = 10
# threshold-reason = "A twentieth of one tensor a call, so that keeping any of them shows."
# suite = "wider"
# [tool.tfmatrix.workarounds]
# control = "tf.numpy_function"
# ///
from typing import Any

import numpy as np
import tensorflow as tf

from tfmatrix.worker import compat
from tfmatrix.worker.compat import Lap


def double(x: Any) -> Any:
    return x * 2


def call(lap: Lap, wrapper: Any) -> None:
    compat.eager_mode()
    while True:
        wrapper(double, [tf.constant(np.ones(50_000, "float32"))], tf.float32)
        lap()


def suspect(lap: Lap) -> None:
    call(lap, tf.py_function)


def control(lap: Lap) -> None:
    call(lap, tf.numpy_function if compat.has("tf.numpy_function") else tf.py_func)
