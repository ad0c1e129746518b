"""A user's own script or notebook, unmodified, as a workload."""

import ast
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfmatrix import privacy
from tfmatrix.errors import UsageError
from tfmatrix.files import file_digest
from tfmatrix.model.description import Description
from tfmatrix.model.digests import digest, slow_digest
from tfmatrix.model.experiment import CONTROL, SUSPECT, Invocation
from tfmatrix.model.states import Kind, MetricName
from tfmatrix.worker.protocol import Request, Script
from tfmatrix.workloads import folder, imports, metadata, secrets
from tfmatrix.workloads.source import read
from tfmatrix.workloads.workload import Workload


@dataclass(frozen=True)
class ScriptOptions:
    metric: MetricName
    threshold: float
    control: Path | None = None
    arguments: Sequence[str] = ()
    data: Sequence[Path] = ()
    outputs: Sequence[Path] = ()  # files that this command writes


@dataclass
class _Contents:
    files: dict[Path, Path | bytes] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)  # by a name that moving it leaves alone
    sources: list[Path] = field(default_factory=list)
    trees: list[ast.AST] = field(default_factory=list)
    declared: list[str] = field(default_factory=list)

    def add(self, name: str, path: Path, source: Path | bytes) -> None:
        self.files[path] = source
        if isinstance(source, bytes):
            self.digests[name] = digest(source.decode())
        else:
            self.digests[name] = "" if source.is_dir() else file_digest(source)


def load(path: Path, options: ScriptOptions) -> Workload:
    contents = _Contents()
    data = [_add_data(contents, number, item) for number, item in enumerate(options.data)]
    chosen = {SUSPECT: path} | ({CONTROL: options.control} if options.control else {})
    scripts = {
        name: _add_script(contents, name, file, data, options) for name, file in chosen.items()
    }
    homes = [_absolute(file).parent for file in chosen.values()]
    secrets.hide_values_in([*contents.files, *(above / ".env" for above in homes[0].parents)])
    secrets.hide_values_set_by(contents.trees)
    private = [file for file in contents.files if secrets.is_private(file)]
    private = [file for file in private if str(file) not in (s.path for s in scripts.values())]
    words = ["--control", _shown(options.control, homes[0])] if options.control else []
    words += [] if options.metric is MetricName.TIME else ["--metric", options.metric]
    words += [word for item in data for word in ("--data", _shown(item, homes[0]))]
    roots = {*homes, *data}
    code = digest(
        contents.digests, [(Path(s.path).name, sorted(s.links)) for s in scripts.values()]
    )
    return Workload(
        description=Description(
            id=path.name,
            kind=Kind.SCRIPT,
            title=path.name + (f" against {options.control.name}" if options.control else ""),
            suspect=path.name,
            control=options.control.name if options.control else "",
            metric=options.metric,
            threshold=options.threshold,
        ),
        invocation=Invocation(
            name=path.name,
            options=tuple(words),
            arguments=privacy.shown_arguments(options.arguments),
        ),
        code=slow_digest(code) if private else code,
        files={_name(place): source for place, source in contents.files.items()},
        request=Request(0, scripts=scripts, arguments=list(options.arguments)),
        sources=(*contents.sources, *data),
        copied=tuple(sorted(str(root) for root in roots if not roots & set(root.parents))),
        private=frozenset(map(_name, private)),
        requirements=imports.requirements(contents.trees, contents.declared, path.parent),
        imports_keras="keras" in imports.names(contents.trees),
        preload=not imports.sets_variables(contents.trees),
    )


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _name(path: Path) -> str:
    return f"files{path.as_posix()}" + "/" * path.is_dir()


def _shown(path: Path, home: Path) -> str:
    """The command that reproduces a cell is run in the script's folder."""
    path = _absolute(path)
    inside = path.is_relative_to(home)
    return path.relative_to(home).as_posix() if inside else privacy.shown_value(str(path))


def _add_data(contents: _Contents, number: int, given: Path) -> Path:
    item = _absolute(given)
    if not item.exists():
        raise UsageError(f"--data {item}: no such file or folder")
    for file in folder.listing(item, folder.LARGEST_DATA, "pass a part of it"):
        contents.add(f"data/{number}/{file.relative_to(item)}", file, file)
    return item


def _add_script(
    contents: _Contents, variant: str, path: Path, data: Sequence[Path], options: ScriptOptions
) -> Script:
    source, home = read(path), _absolute(path).parent
    advice = "move the script to a folder of its own, or name the large parts with --data"
    but = [*data, *map(_absolute, options.outputs)]
    for file in folder.listing(home, folder.LARGEST_FOLDER, advice, but):
        contents.add(f"{variant}/{file.relative_to(home)}", file, contents.files.get(file, file))
    name = path.name + ".py" * (path.suffix != ".py")
    # The text goes out as UTF-8, whatever a coding line at its top said.
    text = re.sub(r"(?m)^#.*coding[:=].*", "#", source.text, count=1)
    contents.add(f"{variant}/{name}", home / name, text.encode())
    siblings = imports.siblings(source.tree, home)
    contents.sources += [path, *(home / sibling for sibling in siblings)]
    contents.trees += [source.tree, *(sibling.tree for sibling in siblings.values())]
    contents.declared += [metadata.requirement(entry, path) for entry in source.pip_installs]
    contents.declared += metadata.dependencies(metadata.script_block(source.text, path), path)
    # Data from elsewhere also appears beside the script, unless something there has its name.
    outside = (item for item in data if not item.is_relative_to(home))
    links = {item.name: str(item) for item in outside if not (home / item.name).exists()}
    return Script(str(home / name), links)
