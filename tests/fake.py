"""A back end whose costs are planted, and a package index to go with it.

Everything else is real: the command line, locks, the worker's protocol, sampling, the store and the
reports. So a whole bisect with its blame takes milliseconds.
"""

import contextlib
import json
import queue
import textwrap
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.version import Version

from tfmatrix import files
from tfmatrix.backends import builder, choose, local
from tfmatrix.backends.backend import Launch
from tfmatrix.cli import main
from tfmatrix.model.states import Device
from tfmatrix.releases import catalogue, conda, resolve
from tfmatrix.releases.locks import Lock, Pin, committed_path
from tfmatrix.run import profiles
from tfmatrix.worker import protocol
from tfmatrix.worker.protocol import Isolation, Meter, Reply, Request, Result, Setting

PUBLISHED = {"keras": [f"3.{minor}.0" for minor in range(13)], "numpy": ["1.23.5"]}


@dataclass
class Run:
    """One sample that the fake was asked for."""

    lock: Lock
    launch: Launch
    request: Request
    variant: str

    @property
    def minor(self):
        return Version(self.lock.tensorflow).release[:2]

    def has(self, package, since):
        return Version(self.lock.packages.get(package, "0")) >= Version(since)


class FakeBackend(local.LocalBackend):
    def __init__(self, world):
        self.world, self.is_remote = world, world.is_remote

    def identity(self):
        return self.world.system

    def isolation(self, *, needed):
        return Isolation.OVERLAY

    def shell(self, command, *, gpu=False):
        return f"arch: x86_64\ncores: 2\nMemTotal: 1 kB\nflags: avx\nmodel name: {self.world.cpu}"

    def build(self, lock):
        def fill(folder):
            (folder / "bin").mkdir()
            (folder / "bin/python").touch()

        self.world.built.append(lock)
        files.build_once(local._folder(lock), fill)

    def start(self, lock, launch):
        return FakeWorker(self.world, lock, launch)


class FakeWorker:
    def __init__(self, world, lock, launch):
        self.world, self.lock, self.launch = world, lock, launch
        self.answers = queue.SimpleQueue()

    def write(self, data):
        message = protocol.decode(data)
        if isinstance(message, Setting):
            self.answers.put(protocol.encode(Result()))
            return
        runs = [Run(self.lock, self.launch, message, name) for name in message.variants]
        reply = Reply({run.variant: self.world.take(run) for run in runs}, {})
        self.answers.put(protocol.encode(reply))

    def output(self):
        return iter(self.answers.get, None)

    def log(self):
        return ""

    def close(self):
        self.answers.put(None)


class World:
    """Set `cost` to a function of a `Run`. It gives seconds, or a whole `Result`."""

    def __init__(self, root, monkeypatch, capsys):
        self.folder, self.results, self.cache = root / "work", root / "results", root / "cache"
        self.folder.mkdir()
        self.capsys = capsys
        self.cost = lambda run: 1.0
        self.spent_in = "tensorflow"  # the package that a profile finds the time in
        self.cpu, self.system, self.is_remote = "Fake CPU", "fake", False
        self.runs, self.built = [], []
        monkeypatch.chdir(self.folder)
        monkeypatch.setenv("TFMATRIX_RESULTS", str(self.results))
        monkeypatch.setenv("TFMATRIX_CACHE", str(self.cache))
        monkeypatch.setattr("signal.signal", lambda *_: None)
        monkeypatch.setattr("os.fsync", lambda _: None)
        monkeypatch.setattr(choose, "backend", lambda _: FakeBackend(self))
        monkeypatch.setattr(choose, "card", lambda *_: None)
        monkeypatch.setattr(builder, "beside_other_builds", contextlib.nullcontext)
        monkeypatch.setattr(builder, "check_disk", lambda *_: None)
        monkeypatch.setattr(conda, "pinned", lambda specs, _: " ".join(specs))
        monkeypatch.setattr(resolve, "compile_pins", compile_pins)
        monkeypatch.setattr(catalogue, "refreshed", lambda **_: catalogue.known())
        monkeypatch.setattr(catalogue, "published_files", published_files)
        monkeypatch.setattr(profiles, "profiler_files", lambda *_: {})

    def take(self, run):
        if run.request.meter is Meter.EVIDENCE:
            return Result(evidence={"iterators_made": 0.0})
        cost = self.cost(run)
        if isinstance(cost, Result):
            self.runs.append(run)
            return cost
        if run.request.meter is Meter.PROFILE:
            return Result(stacks={f"work\twork.py\t{self.spent_in}": cost})
        self.runs.append(run)
        if run.request.scripts:
            return Result(times=[cost], seconds=cost)
        return Result(times=[cost] * 4, lockstep=len(run.request.variants) > 1, seconds=cost)

    def write(self, name, text="import tensorflow"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return name

    def scenario(self, table="threshold = 2", body="pass", title="Mine"):
        header = f'/// script\n[tool.tfmatrix]\ntitle = "{title}"\n{table}\n///\n'
        code = f"def suspect(lap):\n    {body}\ndef control(lap):\n    pass\n"
        return self.write("mine.py", textwrap.indent(header, "# ", bool) + code)

    def run(self, *words, status=0):
        """Afterwards `runs` holds only the samples of this command."""
        self.runs = []
        returned = main(list(map(str, words)))
        self.out, self.err = self.capsys.readouterr()
        assert returned == status, self.err + self.out
        return self.out

    def json(self, verb, *words, status=0):
        return json.loads(self.run(verb, "--json", *words, status=status))

    def published(self):
        """Every file of the results folder, and every form of report."""
        stored = [path.read_text() for path in self.results.rglob("*") if path.is_file()]
        forms = ("table", "md", "csv", "json", "html", "svg")
        return "\n".join([*stored, *(self.run("report", f"--format={form}") for form in forms)])


def compile_pins(requirements, python, arch, options=(), preferred=(), excluded=()):
    """Any version goes with any release, but Keras is tied to it from 2.6 to 2.15."""
    tensorflow, *extras = map(Requirement, requirements)
    version = next(iter(tensorflow.specifier)).version
    minor = Version(version).release[:2]
    packages = Lock.read(committed_path(minor, Device.CPU)).packages
    tied = {"keras"} if (2, 6) <= minor <= (2, 15) else set()
    wanted = dict(pin.split("==") for pin in preferred)
    packages |= {name: wanted[name] for name in packages.keys() & wanted.keys() - tied}
    for extra in (*extras, tensorflow):
        exact = (s.version.replace("*", "0") for s in extra.specifier if s.operator == "==")
        packages[extra.name] = next(exact, packages.get(extra.name, "1.0"))
    return tuple(sorted(Pin(name, version, ("0",)) for name, version in packages.items()))


def published_files(package):
    return [(f"{package}-{version}.tar.gz", None) for version in PUBLISHED.get(package, [])]
