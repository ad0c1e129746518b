"""What a file's imports say about the packages and the start that it needs."""

import ast
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tfmatrix.console import say
from tfmatrix.errors import UsageError
from tfmatrix.releases import catalogue
from tfmatrix.releases.resolve import name_of
from tfmatrix.workloads.source import Source, read

# Only well-known names: installing whatever a script imports would install a stranger's package.
USUAL = {
    "cv2": "opencv-python-headless", "PIL": "pillow", "sklearn": "scikit-learn",
    "skimage": "scikit-image", "yaml": "pyyaml", "IPython": "ipython", "dotenv": "python-dotenv",
    "mpl_toolkits": "matplotlib", "pylab": "matplotlib",
} | {
    name: name.replace("_", "-")
    for name in (
        "matplotlib", "pandas", "scipy", "seaborn", "tqdm", "psutil", "memory_profiler", "h5py",
        "requests", "joblib", "pympler", "objgraph", "einops", "tensorflow_datasets",
        "tensorflow_hub", "tensorflow_probability", "tensorflow_addons", "tensorboard",
    )
}  # fmt: skip
UNDER_TEST = {
    *catalogue.PACKAGES, "tf-nightly-gpu", "tensorflow-intel", "tensorflow-macos",
    "tensorflow-metal", "tensorflow-cpu-aws", "intel-tensorflow", "intel-tensorflow-avx512",
    "tensorflow-rocm", "tensorflow-aarch64", "tensorflow-directml", "tensorflow-tpu",
}  # fmt: skip
KERAS = {"keras", "keras-nightly", "tf-keras"}


def _modules(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def names(trees: Iterable[ast.AST]) -> set[str]:
    return {module.partition(".")[0] for tree in trees for module in _modules(tree)}


def siblings(tree: ast.AST, folder: Path) -> dict[str, Source]:
    """The modules beside a file that it imports, directly or not, by their relative paths."""
    found: dict[str, Source] = {}
    waiting = [tree]
    while waiting:
        for name in sorted(names([waiting.pop()])):
            for path in [*folder.glob(f"{name}.py"), *sorted(folder.glob(f"{name}/**/*.py"))]:
                relative = path.relative_to(folder).as_posix()
                if relative not in found:
                    with contextlib.suppress(UsageError):  # Python will say so, if it is imported
                        found[relative] = read(path)
                        waiting.append(found[relative].tree)
    return found


def requirements(
    trees: Sequence[ast.AST], declared: Iterable[str], folder: Path
) -> tuple[str, ...]:
    """A file never chooses its TensorFlow or Keras: they are what is being compared."""
    chosen = {
        USUAL[name]: USUAL[name]
        for name in names(trees)
        if name in USUAL and not (folder / f"{name}.py").exists()
    }
    for requirement in declared:
        name = name_of(requirement)
        if name not in UNDER_TEST | KERAS:
            chosen[name] = requirement
        elif requirement.lower() != name:
            say(f"{requirement} is left out: each release runs with its own {name}")
    return tuple(sorted(chosen.values()))


def sets_variables(trees: Iterable[ast.AST]) -> bool:
    """If so, it may be doing it before importing TensorFlow, and must do that import itself."""
    words = {"environ", "environb", "putenv", "load_dotenv", "sched_setaffinity"}
    return any(
        getattr(node, "attr", getattr(node, "id", None)) in words
        for tree in trees
        for node in ast.walk(tree)
    )
