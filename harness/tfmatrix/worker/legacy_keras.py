"""With --legacy-keras, this file is put on the path as `keras`, and makes that name mean Keras 2.

TensorFlow's own switch changes only `tf.keras`, so `import keras` would still give Keras 3.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import sys
from types import ModuleType


class _Alias:
    """Each module of `keras` is the very module of `tf_keras`, and not a second copy of it."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if not name.startswith("keras."):
            return None
        if not importlib.util.find_spec(f"tf_{name}"):
            raise ModuleNotFoundError(f"Keras 2 has no module {name}", name=name)
        return importlib.machinery.ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"tf_{module.__name__}")


if __name__ == "keras":
    sys.meta_path.insert(0, _Alias())
    sys.modules["keras"] = importlib.import_module("tf_keras")
