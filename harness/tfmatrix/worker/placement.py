"""Which kernels a step ran, and on which device, from the graphs as they were finally executed."""

from __future__ import annotations

from typing import Any

from tensorflow.core.protobuf import config_pb2
from tensorflow.python.client import session
from tensorflow.python.eager import context

from .protocol import Evidence

# These move values in and out of a graph, and would blur the share of real work on each device.
PLUMBING = frozenset(("Const", "NoOp", "Identity", "_Arg", "_Retval", "_DeviceArg", "_DeviceRetval",
                      "_Send", "_Recv", "_HostSend", "_HostRecv", "_SOURCE", "_SINK"))  # fmt: skip
UNSEEN = ("", "")  # a function whose graphs this release did not hand over
XLA = frozenset(("XlaLaunch", "XlaLaunchV2", "_XlaRun"))


class Graphs:
    """Adds the operations of each graph that runs to a list. Make it before the set-up."""

    def __init__(self, operations: list[tuple[str, str]]) -> None:
        self._operations = operations
        self._functions: dict[str, list[tuple[str, str]]] = {}
        self._collecting = False
        self._watch_sessions()

    def _watch_sessions(self) -> None:
        base = session.BaseSession
        make, call, run = base._make_callable_from_options, base._Callable.__call__, base.run

        def making(owner: Any, options: Any) -> Any:
            options.run_options.output_partition_graphs = True
            return make(owner, options)

        def calling(owner: Any, *arguments: Any, **options: Any) -> Any:
            metadata = config_pb2.RunMetadata()
            result = call(owner, *arguments, run_metadata=metadata)
            self._operations += _operations_in(metadata)
            return result

        def running(owner: Any, fetches: Any, feed_dict: Any = None, *_: Any, **__: Any) -> Any:
            wanted = config_pb2.RunOptions(output_partition_graphs=True)
            metadata = config_pb2.RunMetadata()
            result = run(owner, fetches, feed_dict, wanted, metadata)
            self._operations += _operations_in(metadata)
            return result

        base._make_callable_from_options, base._Callable.__call__, base.run = (
            making,
            calling,
            running,
        )

    def collect_functions(self) -> None:
        """Call once an eager operation has run; any sooner would force eager execution to start."""
        if not self._collecting and hasattr(context, "enable_graph_collection"):
            self._collecting = True
            context.enable_graph_collection()

    def function_called(self, name: str) -> None:
        """TensorFlow hands over a function's graphs only at its first call."""
        if name not in self._functions:
            found = _operations_in(context.export_run_metadata()) if self._collecting else []
            self._functions[name] = found or [UNSEEN]
            self.collect_functions()
        self._operations += self._functions[name]


def _operations_in(metadata: Any) -> list[tuple[str, str]]:
    owners = (metadata, *getattr(metadata, "function_graphs", ()))
    graphs = (graph for owner in owners for graph in owner.partition_graphs)
    return [(_kind(node), node.device) for graph in graphs for node in graph.node]


def _kind(node: Any) -> str:
    compiled = "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b
    return "XlaLaunch" if compiled and "Call" in node.op else str(node.op)


def describe(operations: list[tuple[str, str]], steps: int) -> Evidence:
    work = [(kind, device) for kind, device in operations if kind not in PLUMBING]
    if not work or UNSEEN in work:
        return {}
    kinds = {kind for kind, _ in work}
    found: Evidence = {
        "operations_placed": len(work) / steps,
        "gpu_share": sum("GPU:" in device for _, device in work) / len(work),
        "xla": bool(kinds & XLA),
    }
    cudnn = any(kind.startswith("CudnnRNN") for kind in kinds)
    if cudnn or not found["xla"]:  # what XLA compiled cannot be seen from here
        found["cudnn_rnn"] = cudnn
    return found
