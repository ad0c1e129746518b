"""Proof that this environment is the one asked for, and that its GPU really computes."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import os
import re
import sys
from typing import Callable

from . import installed
from .protocol import Result, Setting


def load(setting: Setting) -> None:
    """Import TensorFlow and Keras, and run no operation: a fork must find them unused."""
    for package in ("tensorflow", "keras"):
        providers = installed.providers(f"{package}/__init__.py")
        if len(providers) > 1:
            raise RuntimeError(
                f"{' and '.join(providers)} overwrite each other's files, "
                f"so there is no telling which {package} would run"
            )
    from . import compat  # noqa: F401

    failure = impostor(setting)
    if failure:
        raise RuntimeError(failure)
    gc.collect()  # the import leaves a full collection due, which every fork would repeat


def impostor(setting: Setting) -> str | None:
    """What this process has imported in place of what its cell says. Every sample asks."""
    tf, keras = sys.modules.get("tensorflow"), sys.modules.get("keras")
    if tf is None or getattr(tf.__spec__, "_initializing", False):
        return None
    if not os.path.realpath(tf.__file__ or "/").startswith(os.path.realpath(sys.prefix)):
        return f"it imported {tf.__file__} in place of the environment's TensorFlow"
    if _plain(tf.__version__) != _plain(setting.tensorflow):
        return f"it imported TensorFlow {tf.__version__}, but {setting.tensorflow} was asked for"
    if setting.legacy_keras and (hasattr(keras, "ops") or hasattr(tf.keras, "ops")):
        return "it imported Keras 3, but --legacy-keras asks for Keras 2"
    return None


def _plain(version: str) -> str:
    """The module says 2.16.0-rc0 where the package says 2.16.0rc0, and omits `.post1`."""
    return re.sub(r"[-.](?=rc|dev|a|b)|\.post\d+", "", version)


def prepare(setting: Setting) -> Result:
    """Runs once, in a process of its own. What it leaves in the home, every sample finds."""
    if not setting.preload:
        load(setting)
    if setting.card:
        prove_device("/device:GPU:0")
    with contextlib.suppress(Exception):  # or each sample's time would include listing the fonts
        importlib.import_module("matplotlib.font_manager")
    return Result()


def prove_device(device: str) -> None:
    """With a library missing TensorFlow carries on on the CPU; on too new a card, with nonsense."""
    import numpy as np
    import tensorflow as tf

    images = np.random.RandomState(0).rand(2, 8, 8, 4).astype("float32")
    answers = []
    for place in ("/device:CPU:0", device):
        with tf.Graph().as_default(), tf.device(place):
            fed = tf.compat.v1.placeholder(
                "float32", images.shape
            )  # so that nothing is folded away
            convolved = tf.nn.conv2d(
                fed, tf.reshape(fed[0, :6, :6], [3, 3, 4, 16]), [1] * 4, "SAME"
            )
            flat = tf.reshape(convolved, [16, -1])
            result = tf.matmul(flat, flat, transpose_b=True)  # cuDNN, then cuBLAS
            strict = tf.compat.v1.ConfigProto(allow_soft_placement=False)
            with tf.compat.v1.Session(config=strict) as session:
                answers.append(session.run(result, {fed: images}))
    if not np.allclose(answers[0], answers[1], rtol=1e-2):  # TensorFloat-32 keeps ten bits
        raise RuntimeError(f"{device} does not give the CPU's answer")


def gpu_barrier() -> Callable[[], None]:
    """Returns what waits for the card to finish all that this process has queued on it."""
    driver = ctypes.CDLL("libcuda.so.1")
    context, device = ctypes.c_void_p(), ctypes.c_int()

    def check(status: int) -> None:
        if status:
            raise RuntimeError(f"the CUDA driver answered with error {status}")

    def synchronise() -> None:
        if not context:  # TensorFlow works in the primary context, and has set it up by now
            flags, active = ctypes.c_uint(), ctypes.c_int()
            check(driver.cuInit(0))
            check(driver.cuDeviceGet(ctypes.byref(device), 0))
            check(driver.cuDevicePrimaryCtxGetState(device, *map(ctypes.byref, (flags, active))))
            if not active:
                raise RuntimeError("the GPU was never used, so this is no GPU measurement")
            check(driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
        check(driver.cuCtxPushCurrent_v2(context))
        check(driver.cuCtxSynchronize())
        check(driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p())))

    return synchronise
