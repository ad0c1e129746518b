"""Scenario files, packaged or the user's own."""

import ast
from collections.abc import Iterable
from pathlib import Path

from tfmatrix import paths
from tfmatrix.errors import UsageError
from tfmatrix.model.description import Description
from tfmatrix.model.digests import digest
from tfmatrix.model.experiment import CONTROL, SUSPECT, Invocation
from tfmatrix.worker.protocol import Request, Scenario
from tfmatrix.workloads import imports, metadata, secrets
from tfmatrix.workloads.metadata import Metadata
from tfmatrix.workloads.source import Source, read
from tfmatrix.workloads.workload import Workload

# The keys that shape samples. Prose, titles and thresholds shape none.
SHAPING = {"metric", "steps", "needs", "symptoms"}


def packaged() -> dict[str, Path]:
    return {id_of(path): path for path in sorted(paths.SCENARIOS.glob("*.py"))}


def id_of(path: Path) -> str:
    return path.stem.replace("_", "-")


def table_of(source: Source, path: Path) -> object | None:
    tool = metadata.script_block(source.text, path).get("tool")
    return tool.get("tfmatrix") if isinstance(tool, dict) else None


def metadata_of(path: Path) -> Metadata:
    return metadata.validate(table_of(read(path), path), path)


def suite_ids(name: str) -> list[str]:
    members = sorted((metadata_of(path).suite, found) for found, path in packaged().items())
    return [found for member, found in members if name in (member, "all")]


def suite(name: str) -> list[Workload]:
    return [load(packaged()[found]) for found in suite_ids(name)]


def load(path: Path) -> Workload:
    source = read(path)
    table = metadata.validate(table_of(source, path), path)
    _check_functions(source, [SUSPECT, CONTROL, *table.workarounds, *table.comparisons], path)
    is_packaged = path.resolve().parent == paths.SCENARIOS
    # A file of the user's must not pass for the packaged scenario of the same name.
    name = id_of(path) if is_packaged or id_of(path) not in packaged() else path.name
    siblings = {} if is_packaged else imports.siblings(source.tree, path.parent)
    trees = [source.tree, *(module.tree for module in siblings.values())]
    secrets.hide_values_set_by(trees)
    declared = metadata.dependencies(metadata.script_block(source.text, path), path)
    shaping = table.model_dump(include=SHAPING, exclude_defaults=True)
    content = digest([ast.unparse(tree) for tree in trees], shaping, list(table.also), declared)
    folder = f"scenarios/{content}"
    files = {f"{folder}/{name}": module.text.encode() for name, module in siblings.items()}
    return Workload(
        description=Description(id=name, **table.model_dump(include=set(Description.model_fields))),
        invocation=Invocation(name=name if is_packaged else path.name),
        code=content,
        files=files | {f"{folder}/{path.name}": source.text.encode()},
        request=Request(0, Scenario(f"{folder}/{path.name}", table.needs, table.steps or 0)),
        sources=() if is_packaged else (path, *(path.parent / name for name in siblings)),
        requirements=imports.requirements(trees, declared, path.parent),
        imports_keras="keras" in imports.names(trees),
        preload=not imports.sets_variables(trees),
        needs_gpu=table.device == "gpu",
    )


def _check_functions(source: Source, names: Iterable[str], path: Path) -> None:
    defined = [node.name for node in source.tree.body if isinstance(node, ast.FunctionDef)]
    for name in names:
        if name not in defined:
            raise UsageError(
                f"{path}: there is no function {name}(lap); "
                f"it defines {', '.join(defined) or 'none'}"
            )
