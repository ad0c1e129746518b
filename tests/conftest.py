import json
import os
import subprocess
import sys
import textwrap
import time

import psutil
import pytest
from hypothesis import settings

from fake import World
from tfmatrix.backends import engine
from tfmatrix.errors import Failure

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, database=None
)
settings.load_profile("seeded")

MEASURING = ("matrix", "bisect", "check", "explain")


class User:
    """The command line, run in a folder of its own, with results of its own."""

    def __init__(self, root):
        self.folder = root / "my work"
        self.folder.mkdir()
        self.results = root / "results"
        self.env = os.environ | {"TFMATRIX_RESULTS": str(self.results)}
        self.prefix = []  # a command to run it under

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))
        return name

    def scenario(self, name, suspect, table='metric = "time"\nthreshold = 2', control=None):
        """`suspect` and `control` are the bodies of those functions."""
        control = control or "while True:\n    time.sleep(0.002)\n    lap()"
        header = f'/// script\n[tool.tfmatrix]\ntitle = "{name}"\n{table}\n///\n'
        bodies = (textwrap.indent(textwrap.dedent(body), "    ") for body in (suspect, control))
        code = "import os, time\ndef suspect(lap):\n{}\ndef control(lap):\n{}\n".format(*bodies)
        return self.write(f"{name}.py", textwrap.indent(header, "# ", bool) + code)

    def start(self, verb, *words):
        where = ["--backend=local", "--device=cpu"] if verb in (*MEASURING, "build") else []
        return subprocess.Popen(
            [*self.prefix, sys.executable, "-m", "tfmatrix", verb, *where, *map(str, words)],
            cwd=self.folder,
            env=self.env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def run(self, *words, status=0):
        with self.start(*words) as process:
            self.out, self.err = process.communicate(timeout=900)
        assert process.returncode == status, self.err + self.out
        assert "Traceback" not in self.err
        return self.out

    def json(self, verb, *words, status=0):
        return json.loads(self.run(verb, "--json", *words, status=status))

    def wait_for(self, condition, seconds=120):
        until = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < until, "it never happened"
            time.sleep(0.02)
        return found

    def wait_until_gone(self, processes):
        def alive(process):
            try:
                return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return False

        self.wait_for(lambda: not any(map(alive, processes)), 10)


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture
def world(tmp_path, monkeypatch, capsys):
    return World(tmp_path, monkeypatch, capsys)


@pytest.fixture(params=["local", "docker"])
def backend(request):
    if request.param == "docker":
        request.getfixturevalue("docker_api")
    return request.param


@pytest.fixture
def docker_api():
    try:
        api = engine.connect()
    except Failure as failure:
        if os.environ.get("TFMATRIX_TEST_ALL"):
            raise
        pytest.skip(f"{failure}; `. .ci/docker-up` starts one")
    yield api
    api.close()
