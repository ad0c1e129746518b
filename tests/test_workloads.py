import ast
import json

import pytest

from tfmatrix import paths
from tfmatrix.errors import UsageError
from tfmatrix.workloads import folder, scenario, script, source


def test_the_suites():
    assert (len(scenario.suite("founding")), len(scenario.suite("all"))) == (9, 18)


def test_the_worker_and_the_scenarios_are_python_37():
    files = [*paths.WORKER.glob("*.py"), *paths.SCENARIOS.glob("*.py")]
    assert all(ast.parse(path.read_text(), feature_version=(3, 7)) for path in files)


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('metric = "speed"', r"s\.py: .*metric: should be 'time', 'time-growth'"),
        ("treshold = 2", "treshold: unknown key; the keys are title"),
        ("threshold = 0.5", "threshold: should be a ratio above 1"),
        ('threshold = 2\nneeds = ["gpu"]', "needs.0: should be keras2"),
        ('threshold = 2\nclaimed = { on = "soon" }', "claimed.on: 'soon' is not a version"),
        ('threshold = 2\nclaimed = { on = "2.9", of = 1 }', "claimed.of: unknown key"),
        ('threshold = 2\nworkarounds = { cure = "x" }', r"no function cure\(lap\)"),
    ],
)
def test_mistakes_in_metadata(user, table, said):
    with pytest.raises(UsageError, match=said):
        scenario.load(user.folder / user.scenario("s", "pass", table))


def test_a_notebook_becomes_a_script(tmp_path):
    cells = ["!pip install -q tensorflow==2.3 tqdm\n%matplotlib inline", "%%time\nx = '%s' % 1"]
    code = [{"cell_type": "code", "source": c, "metadata": {}, "outputs": []} for c in cells]
    path = tmp_path / "n.ipynb"
    path.write_text(json.dumps({"nbformat": 4, "nbformat_minor": 2, "metadata": {}, "cells": code}))
    exec(source.read(path).text, scope := {})
    assert scope["x"] == "1"
    assert script.load(path, script.ScriptOptions("time", 1.5)).requirements == ("tqdm",)


def test_a_folder_past_the_limit_is_refused(user):
    with (user.folder / "big").open("wb") as stream:
        stream.truncate(folder.LARGEST_FOLDER[0] + 1)
    with pytest.raises(UsageError, match="over 200 MB"):
        script.load(user.folder / user.write("s.py", "x = 1"), script.ScriptOptions("time", 1.5))
