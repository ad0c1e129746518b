"""Marks put into the user's own files as they are compiled, to learn what their output may not say:
that an exception was caught, and that a loop was entered which never ends."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib.machinery
import os
import sys
import threading
import time
from types import CodeType
from typing import Any, Callable, ContextManager

from .endings import after, is_users
from .link import Link
from .protocol import Handling, Result, Survived

# A marked function may be pickled and run by an interpreter that does not have the name.
CALL = "__import__('builtins').__dict__.get({!r}, bool)({!r})"
ANY = ("Exception", "BaseException")
WAYS_OUT = (ast.Break, ast.Return, ast.Yield, ast.YieldFrom, ast.Raise)
LAST_ACT = 0.03  # seconds: enough to print an exception, and too little for any work
DELIBERATE = (KeyboardInterrupt, SystemExit, GeneratorExit, StopIteration)


def _call(name: str, argument: object, at: ast.AST) -> ast.stmt:
    (statement,) = ast.parse(CALL.format(name, argument)).body
    for node in ast.walk(statement):
        ast.copy_location(node, at)
    return statement


class _Marker(ast.NodeTransformer):
    _guarded = 0

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        compiled_by_numba = any("jit'" in ast.dump(each) for each in node.decorator_list)
        return node if compiled_by_numba else self.generic_visit(node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        blind = node.type is None or any(getattr(n, "id", "") in ANY for n in ast.walk(node.type))
        node.body.insert(0, _call("_tfmatrix_caught", blind, node))
        return node

    def visit_Try(self, node: ast.Try) -> ast.AST:
        """A loop inside may be meant to end by an exception, as one over a session's input is."""
        guards = any("KeyboardInterrupt" not in ast.dump(each) for each in node.handlers)
        self._guarded += guards
        self.generic_visit(node)
        self._guarded -= guards
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        always = ast.dump(node.test).startswith(("Constant", "NameConstant", "Num"))
        leaves = self._guarded or any(
            isinstance(each, WAYS_OUT) or getattr(each, "attr", getattr(each, "id", "")) == "exit"
            for each in ast.walk(node)
        )
        self.generic_visit(node)
        if leaves or not always or not ast.literal_eval(node.test):
            return node
        entering, leaving = (_call("_tfmatrix_endless", inside, node) for inside in (True, False))
        marked = ast.Try(body=[entering, node], handlers=[], orelse=[], finalbody=[leaving])
        return ast.copy_location(marked, node)


def compile_marked(path: str) -> CodeType:
    with open(path, "rb") as stream:
        tree = _Marker().visit(ast.parse(stream.read(), path))
    code: CodeType = compile(tree, path, "exec", dont_inherit=True)
    return code


def watch(link: Link, untimed: Callable[[], ContextManager[None]]) -> Callable[[], list[Survived]]:
    """Mark the user's modules from now on, and tell the worker what the marks find.

    Returns what to call when the script has ended, for the exception that ended it quietly.
    """
    me = os.getpid()
    counts: dict[object, int] = {}
    last: list[tuple[float, Survived]] = []

    def caught(blind: bool, kind: Any = None, depth: int = 1) -> None:
        frame, kind = sys._getframe(depth), kind or sys.exc_info()[0]
        key = frame.f_code.co_filename, frame.f_lineno, kind
        times = counts[key] = counts.get(key, 0) + 1
        doubled = times & (times - 1) == 0
        # A forked child has the link too, and a message this short arrives whole.
        if doubled and is_users(key[0]) and not issubclass(kind, DELIBERATE):
            place = f"{os.path.basename(key[0])} line {key[1]}"
            handling = Handling.CAUGHT_BLINDLY if blind else Handling.CAUGHT
            link.send(Result(survived=[Survived(kind.__name__, handling, place, times)]))
            if blind and times == 1:
                last[:] = [(time.monotonic(), Survived(kind.__name__, Handling.LAST_ACT, place))]

    def suppressed(call: tuple[Any, ...], swallowed: bool) -> None:
        if swallowed:
            caught(any(kind.__name__ in ANY for kind in call[0]._exceptions), call[1], depth=3)

    def endless(inside: bool) -> None:
        if os.getpid() == me and threading.current_thread() is threading.main_thread():
            link.send(Result(endless=inside))

    loader = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def get_marked_code(self: Any, name: str) -> CodeType | None:
        path = self.get_filename(name)
        if not is_users(path) or "site-packages" in path:
            return get_code(self, name)
        with untimed():
            return compile_marked(path)

    vars(builtins).update(_tfmatrix_caught=caught, _tfmatrix_endless=endless)
    after(contextlib.suppress, "__exit__", suppressed)
    loader.get_code = get_marked_code  # type: ignore[assignment]
    return lambda: [found for when, found in last if time.monotonic() - when < LAST_ACT]
