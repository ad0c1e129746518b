"""Why a variant is slow: what TensorFlow does in each step. Never run in a timed process.

The hooks rest on TensorFlow's internals. Where a release lacks one, its figure is left out.
"""

from __future__ import annotations

import collections
import gc
import sys
from typing import Any, Callable

import tensorflow as tf

from . import placement
from .endings import after
from .link import Link
from .meters import Laps
from .protocol import Evidence, Result

WARM_UP_STEPS = 3
STEPS = 4
BOOKKEEPING = 50
FUNCTION_PREFIXES = ("__inference_", "__forward_", "__backward_")
SESSION_CALLS = ("TF_SessionRun_wrapper", "TF_SessionRunCallable")


def spy_on_bindings(name: str, note: Callable[[tuple[Any, ...], Any], None]) -> bool:
    """TensorFlow's Python code calls C through a few `pywrap` modules, which vary by release."""
    modules = {
        id(module): module
        for path, module in list(sys.modules.items())
        if path.startswith("tensorflow") and path.rpartition(".")[2].startswith("pywrap_")
        and not path.endswith("_internal") and name in vars(module)
    }  # fmt: skip
    for module in modules.values():
        after(module, name, note)
    return bool(modules)


class Observer:
    def __init__(self) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self.operations: list[tuple[str, str]] = []  # type and device
        self.graphs = placement.Graphs(self.operations)
        self.known = {"graphs_traced"}
        hooks = ("TFE_Py_FastPathExecute", "TFE_Py_Execute")
        if all([spy_on_bindings(name, self._executed) for name in hooks]):  # noqa: C419
            self.known |= {"eager_operations", "graph_calls", "iterators_made"}
        for name in SESSION_CALLS:
            spy_on_bindings(name, lambda *_: self.counts.update(["graph_calls"]))
        after(tf.Graph, "__init__", lambda *_: self.counts.update(["graphs_traced"]))

    def _executed(self, arguments: tuple[Any, ...], result: Any) -> None:
        texts = [a.decode() if isinstance(a, bytes) else a for a in arguments[:3]]
        name = next(t for t in texts if isinstance(t, str) and t and not t.startswith("/"))
        if name.startswith(FUNCTION_PREFIXES):
            self.counts["graph_calls"] += 1
            self.graphs.function_called(name)
            return
        self.graphs.collect_functions()
        self.counts["eager_operations"] += 1
        self.counts["iterators_made"] += name in ("MakeIterator", "MultiDeviceIteratorInit")
        first = result[0] if isinstance(result, (list, tuple)) and result else result
        if getattr(first, "device", ""):
            self.operations.append((name, first.device))


def graph_size() -> int:
    """Operations in all graphs that are still alive."""
    gc.collect()
    graphs = (found for found in gc.get_objects() if issubclass(type(found), tf.Graph))
    return sum(getattr(graph, "version", 0) for graph in graphs)  # a dismantled graph has none


def meter(link: Link) -> Laps:
    observer = Observer()
    for _ in range(WARM_UP_STEPS):
        yield
    size = graph_size()
    observer.counts.clear()
    observer.operations.clear()
    steps = 0
    for _ in range(STEPS):
        steps += (yield).spanned
    counts = {name: observer.counts[name] / steps for name in sorted(observer.known)}
    found: Evidence = {**counts, "graph_growth": (graph_size() - size) / steps}
    if counts.get("graph_calls") or counts.get("eager_operations"):
        # Keras's bookkeeping takes up to a few dozen eager operations around each call of a graph.
        eager = counts["eager_operations"] > BOOKKEEPING * counts["graph_calls"]
        found["execution"] = "eagerly" if eager else "as a graph"
    found.update(placement.describe(observer.operations, steps))
    link.report(Result(evidence=found))
