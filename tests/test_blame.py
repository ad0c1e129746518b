"""Bisects, checks and every kind of blame, on the fake back end."""

import pytest

from tfmatrix.errors import Failure
from tfmatrix.releases import catalogue
from tfmatrix.worker.protocol import Result


def the_change(world, good, bad, *more):
    (change,) = world.json("bisect", world.write("s.py"), f"--good={good}", f"--bad={bad}", *more)[
        "changes"
    ]
    return change


def test_tensorflow_itself(world):
    world.cost = lambda run: 3 if run.minor >= (2, 11) else 1
    change = the_change(world, "2.4", "2.19")
    assert (change["before"], change["after"], change["blame"]) == (
        "2.10.1",
        "2.11.0",
        "tensorflow",
    )
    assert change["ratio"] == pytest.approx(3)
    assert change["link"].endswith("v2.10.1...v2.11.0")


def test_a_dependency_down_to_its_own_release(world):
    world.cost = lambda run: 3 if run.has("keras", "3.7") else 1
    change = the_change(world, "2.17", "2.19")
    assert change["culprit"] == {"package": "keras", "before": "3.6.0", "after": "3.7.0"}
    assert (change["blame"], change["cause"][-16:]) == ("dependency", "pin keras<=3.6.0")
    assert len(list(world.cache.glob("*/environments/*/.ready"))) < len(world.built)


def test_python(world):
    world.cost = lambda run: 3 if run.lock.python == "3.11" else 1
    sides = ["--from=2.15", "--to=2.15", "--from-python=3.10", "--to-python=3.11"]
    found = world.json("check", world.write("s.py"), *sides, status=1)
    assert found["culprit"] == {"package": "python", "before": "3.10", "after": "3.11"}


def test_a_package_that_is_tied_to_the_release(world):
    world.cost, world.spent_in = lambda run: 3 if run.has("keras", "2.11") else 1, "keras"
    change = the_change(world, "2.10", "2.11")
    assert change["blame"] == "inseparable"
    assert change["cause"] == "tensorflow and keras cannot be separated here"


def test_a_change_that_no_one_swap_shows(world):
    world.cost = lambda run: 1.35 ** ((run.minor >= (2, 18)) + run.has("keras", "3.6"))
    found = world.json(
        "check", world.write("s.py"), "--from=2.16", "--to=2.18", "--max-slowdown=1.5", status=1
    )
    assert (found["result"], found["blame"]) == ("fail", "inseparable")
    assert "alone" in found["cause"]


def test_blame_that_is_switched_off_or_cannot_finish(world, monkeypatch):
    world.cost = lambda run: 3 if run.has("keras", "3.7") else 1
    assert the_change(world, "2.17", "2.19", "--no-blame")["blame"] == "not-tried"

    def no_index(package):
        raise Failure("the package index did not answer")

    monkeypatch.setattr(catalogue, "published_files", no_index)
    found = world.json("check", "s.py", "--from=2.17", "--to=2.19", status=1)
    assert (found["blame"], found["culprit"]) == ("not-tried", None)
    assert "could not be looked for: the package index" in found["cause"]


def test_a_release_that_cannot_run_is_stepped_around(world):
    broken = Result(failure="ValueError: not here")
    world.cost = lambda run: broken if run.minor == (2, 10) else 3 if run.minor > (2, 10) else 1
    found = world.json("bisect", world.write("s.py"), "--good=2.8", "--bad=2.12", "--no-blame")
    assert [(c["before"], c["after"]) for c in found["changes"]] == [("2.9.3", "2.11.0")]
    assert found["skipped_because"]["2.10.1"] == "ValueError: not here"


def test_a_cost_that_creeps_up_and_down_again(world):
    world.cost = lambda run: [1, 1.4, 1.96, 1.4, 1][run.minor[1] - 9]
    found = world.json("bisect", world.write("s.py"), "--tf=2.9..2.13", "--no-blame")
    assert [change["direction"] for change in found["changes"]] == ["worse", "better"]


@pytest.mark.parametrize("workload", ["s.py", "predict-in-loop", "graph-mode-threads"])
def test_a_pass_rests_on_nine_runs_a_side_and_says_so(world, workload):
    world.write("s.py")
    assert "9 runs a side" in world.run("check", workload, "--from=2.9", "--to=2.10")
    assert sum(run.variant == "suspect" for run in world.runs) == 18


def test_a_limit_that_could_never_pass_is_refused_at_once(world):
    command = ["check", world.write("s.py"), "--from=2.9", "--to=2.10"]
    world.run(*command, "--max-slowdown=1.02", status=2)
    assert ("1.03" in world.err, world.built) == (True, [])
    assert world.json(*command, "--max-slowdown=1.03")["result"] == "pass"


def test_a_hang_is_shown_as_a_bound(world):
    hung = Result(timed_out=300)
    world.cost = lambda run: hung if run.minor == (2, 10) else 2
    sides = ["--from=2.9", "--to=2.10", "--no-blame"]
    assert "at least 150x the cost, 2 s to at least 300 s" in world.run(
        "check", world.write("s.py"), *sides, status=1
    )
    found = world.json("check", "predict-in-loop", *sides, status=1)
    assert (found["result"], found["ratio"], found["after_cost"]) == ("fail", None, None)
    assert found["cut_off"] == ["after"]
