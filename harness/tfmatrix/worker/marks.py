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
from types import CodeType
from typing import Any, Callable, ContextManager

from .endings import after, is_users
from .link import Link
from .protocol import Handling, Result, Survived

# A marked function may be pickled and run by an interpreter that does not have the name.
CALL = "__import__('builtins').__dict__.get({!r}, bool)({!r})"
ANY = ("Exception", "BaseException")
WAYS_OUT = (ast.Break, ast.Return, ast.Yield, ast.YieldFrom, ast.Raise)
DELIBERATE = (KeyboardInterrupt, SystemExit, GeneratorExit, StopIteration)


def _call(name: str, argument: object, at: ast.AST) -> ast.stmt:
    (statement,) = ast.parse(CALL.format(name, argument)).body
    for node in ast.walk(statement):
        ast.copy_location(node, at)
    return statement


class _Marker(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        compiled_by_numba = any("jit'" in ast.dump(each) for each in node.decorator_list)
        return node if compiled_by_numba else self.generic_visit(node)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        blind = node.type is None or any(getattr(n, "id", "") in ANY for n in ast.walk(node.type))
        node.body.insert(0, _call("_tfmatrix_caught", blind, node))
        return node

    def visit_While(self, node: ast.While) -> Any:
        always = ast.dump(node.test).startswith(("Constant", "NameConstant", "Num"))
        leaves = any(
            isinstance(each, WAYS_OUT) or getattr(each, "attr", getattr(each, "id", "")) == "exit"
            for each in ast.walk(node)
        )
        self.generic_visit(node)
        endless = always and ast.literal_eval(node.test) and not leaves
        return [_call("_tfmatrix_endless", True, node), node] if endless else node


def compile_marked(path: str) -> CodeType:
    with open(path, "rb") as stream:
        tree = _Marker().visit(ast.parse(stream.read(), path))
    code: CodeType = compile(tree, path, "exec", dont_inherit=True)
    return code


def watch(link: Link, untimed: Callable[[], ContextManager[None]]) -> None:
    """Mark the user's modules from now on, and tell the worker what the marks find."""
    me = os.getpid()
    told: set[object] = set()

    def caught(blind: bool, kind: Any = None, depth: int = 1) -> None:
        frame, kind = sys._getframe(depth), kind or sys.exc_info()[0]
        key = frame.f_code, frame.f_lineno, kind
        if key not in told and os.getpid() == me:
            told.add(key)
            path = frame.f_code.co_filename
            if is_users(path) and not issubclass(kind, DELIBERATE):
                place = f"{os.path.basename(path)} line {frame.f_lineno}"
                handling = Handling.CAUGHT_BLINDLY if blind else Handling.CAUGHT
                link.send(Result(survived=[Survived(kind.__name__, handling, place)]))

    def suppressed(call: tuple[Any, ...], swallowed: bool) -> None:
        if swallowed:
            caught(any(kind.__name__ in ANY for kind in call[0]._exceptions), call[1], depth=3)

    def endless(_: bool) -> None:
        if os.getpid() == me and threading.current_thread() is threading.main_thread():
            link.send(Result(endless=True))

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
