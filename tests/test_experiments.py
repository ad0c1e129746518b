"""What is reused, which cells share a row, and what is outdated, on the fake back end."""

import shutil

import pytest

from tfmatrix import paths
from tfmatrix.judge.metrics import ScriptTime
from tfmatrix.releases import locks
from tfmatrix.worker.protocol import Result

COMMAND = ["matrix", "s.py", "--control=fast.py", "--data=../data", "--tf=2.9"]


def slow_suspect(ratio):
    return lambda run: ratio if run.variant == "suspect" else 1


@pytest.fixture
def measured(world):
    for name in ("s.py", "fast.py", "sibling.py", "rows.csv", "../data/rows.csv"):
        world.write(name)
    world.cost = slow_suspect(5)
    world.run(*COMMAND)
    return world


@pytest.mark.parametrize("name", ["s.py", "fast.py", "sibling.py", "rows.csv", "../data/rows.csv"])
def test_an_edit_is_measured_again_and_outdates_the_rest_of_the_row(measured, name):
    measured.write(name, "x = 2")
    measured.run(*COMMAND[:-1], "--tf=2.10")
    assert [cell["outdated"] for cell in measured.json("report")] == [True, False]
    measured.write(name)
    measured.run(*COMMAND)
    assert not measured.runs
    assert [cell["outdated"] for cell in measured.json("report")] == [False, True]


@pytest.mark.parametrize(
    "option",
    ["--fresh", "--network", "--timeout=9", "--memory=1G", "--metric=peak-memory", "--python=3.9",
     "--with=numpy==1.23.5", "--env=A=1", "--env=A=a-secret", "-- --epochs=2", "-- a-secret"],
)  # fmt: skip
def test_an_option_that_shapes_samples_is_measured_again(measured, option):
    measured.cost = lambda run: Result(times=[1], peak=10**8)
    measured.run(*COMMAND, *option.split())
    assert measured.runs
    measured.run(*COMMAND, *option.replace("a-secret", "another-secret").split())
    assert bool(measured.runs) is ("secret" in option or option == "--fresh")


@pytest.mark.parametrize("change", ["cpu", "system", "method"])
def test_another_machine_system_or_method_is_measured_again(measured, change, monkeypatch):
    monkeypatch.setattr(
        *((ScriptTime, change, 99) if change == "method" else (measured, change, "x"))
    )
    assert measured.json("report")[0]["outdated"] is (change == "method")
    measured.run(*COMMAND)
    assert measured.runs


def test_what_shapes_no_sample_is_reused(measured, monkeypatch):
    (measured.folder / "s.py").touch()
    for option in ("--threshold=1.2", "--format=md", "--output=out.html", "--output=out.html"):
        measured.run(*COMMAND, option)
        assert not measured.runs
    (measured.folder / "out.html").unlink()
    monkeypatch.chdir(shutil.copytree(measured.folder, measured.folder.with_name("moved")))
    measured.run(*COMMAND)
    assert not measured.runs


def test_a_scenarios_words_and_threshold_outdate_nothing_but_its_code_does(world):
    world.cost = slow_suspect(3)
    world.run("matrix", world.scenario(), "--tf=2.9,2.10")
    world.scenario('threshold = 5\ncause = "x"', "pass  # why", title="Renamed")
    assert (world.json("matrix", "mine.py", "--tf=2.9")[0]["verdict"], world.runs) == (
        "unaffected",
        [],
    )
    assert [(c["verdict"], c["outdated"]) for c in world.json("report")] == [
        ("unaffected", False)
    ] * 2
    world.run("matrix", world.scenario(body="lap()"), "--tf=2.9")
    assert [cell["outdated"] for cell in world.json("report")] == [False, True]


def test_stored_samples_are_added_to_for_a_nearer_threshold(world):
    world.cost = slow_suspect(3)
    assert world.json("matrix", world.scenario(), "--tf=2.9")[0]["pairs"] == 3
    (cell,) = world.json("matrix", "mine.py", "--tf=2.9", "--threshold=2.85")
    assert (cell["verdict"], cell["pairs"], len(world.runs)) == ("affected", 7, 2 * 4)


def test_a_check_builds_on_a_bisects_samples(world):
    world.cost = lambda run: 9 if run.minor >= (2, 10) else 1
    world.run("bisect", world.write("s.py"), "--good=2.9", "--bad=2.10.0", "--no-blame")
    world.run("check", "s.py", "--from=2.9", "--to=2.10.0", "--no-blame", status=1)
    assert not world.runs


def test_other_arguments_are_another_experiment(world):
    world.cost = lambda run: float(run.request.arguments[1])
    world.run("matrix", world.write("train.py"), "--tf=2.15", "--", "--epochs", "1")
    world.run("matrix", "train.py", "--tf=2.16", "--", "--epochs", "10")
    assert [
        (c["experiment"], c["suspect_vs_best"], c["outdated"]) for c in world.json("report")
    ] == [
        ("train.py -- --epochs 1", 1, False),
        ("train.py -- --epochs 10", 1, False),
    ]
    world.run("report", "--from=2.15", "--to=2.16", status=2)
    assert "nothing has been measured on both" in world.err


def test_a_claim_is_judged_at_the_scenarios_own_threshold(world):
    world.cost = slow_suspect(13)
    (cell,) = world.json("matrix", "validation-overhead", "--tf=2.9", "--threshold=1000")
    assert (cell["verdict"], "--threshold=1000" in cell["command"]) == ("unaffected", True)
    (cell,) = world.json("report")
    assert (cell["verdict"], cell["threshold"], "1000" in cell["command"]) == ("affected", 4, False)
    assert ">confirmed<" in world.run("report", "--format=html")


def test_a_scripts_own_pin_is_current_until_the_lock_changes(world, monkeypatch):
    world.write("s.py", '# /// script\n# dependencies = ["numpy==1.23.5"]\n# ///\nimport numpy')
    world.run("matrix", "s.py", "--tf=2.15")
    assert world.runs[0].lock.packages["numpy"] == "1.23.5"
    assert not world.json("report")[0]["outdated"]
    monkeypatch.setattr(locks, "base", lambda *_: "another")
    assert world.json("report")[0]["outdated"]


def test_an_error_replaces_no_good_record_and_is_tried_again(measured):
    measured.cost = lambda run: Result(failure="OSError: flaky")
    measured.run(*COMMAND, "--fresh", status=1)
    assert measured.json("report")[0]["verdict"] == "affected"
    measured.cost = slow_suspect(1)
    assert measured.json(*COMMAND)[0]["verdict"] == "unaffected"
    assert len(list(measured.results.glob("matrix/*.json"))) == 1


def test_a_report_shows_a_verdict_before_a_later_error_or_a_bare_cost(world):
    world.cost = lambda run: 1 if run.minor == (2, 9) else 3
    world.run("matrix", world.write("s.py"), "--tf=2.9,2.10")
    world.run("matrix", "s.py", "--tf=2.10,2.11")
    world.cost = lambda run: Result(timed_out=1)
    world.run("matrix", "s.py", "--tf=2.11", "--timeout=1", status=1)
    assert [cell["verdict"] for cell in world.json("report")] == [None, "affected", "unaffected"]
    assert "the baseline is 2.10.1 for 2.11" in " ".join(world.run("report").split())


def test_a_lone_script_has_a_cost_and_no_verdict(world):
    world.cost = lambda run: 2
    (cell,) = world.json("matrix", world.write("s.py"), "--tf=2.9")
    assert (cell["verdict"], cell["ratio"], cell["suspect_cost"]) == (None, None, 2)
    assert "s.py: costs 2 s on 2.9." in world.run("report")


def test_the_baseline(world):
    world.cost = lambda run: {9: 1, 10: 4, 11: 4}[run.minor[1]]

    def cells(*more):
        found = world.json("matrix", world.write("s.py"), "--tf=2.9..2.11", *more)
        return [(c["verdict"], c["baseline"], c["ratio"] and round(c["ratio"], 2)) for c in found]

    assert cells() == [(None, None, None), *[("affected", "2.9.3", 4)] * 2]
    assert cells("--baseline=2.10") == [
        ("unaffected", "2.10.1", 0.25),
        (None, None, None),
        ("unaffected", "2.10.1", 1),
    ]


def test_data_and_the_network_reach_the_worker_only_when_asked_for(measured):
    launch, script = measured.runs[0].launch, measured.runs[0].request.scripts["suspect"]
    data = measured.folder.parent / "data"
    assert (script.links, launch.network) == ({"data": str(data)}, False)
    assert f"files{data}/rows.csv" in launch.files
    measured.run("matrix", "s.py", "--tf=2.9", "--network")
    assert measured.runs[0].launch.network
    assert not [name for name in measured.runs[0].launch.files if "/data/" in name]


def test_legacy_keras_changes_only_the_releases_that_have_keras_3(world):
    cells = world.json("matrix", world.write("s.py"), "--tf=2.15,2.19", "--legacy-keras")
    assert [cell["label"] for cell in cells] == ["", "legacy-keras"]
    for run in world.runs:
        swapped = run.minor == (2, 19)
        assert ("tf-keras" in run.lock.packages) is swapped
        assert ("TF_USE_LEGACY_KERAS" in run.launch.variables) is swapped
        assert run.launch.setting.legacy_keras is swapped


def test_clean_removes_environments_and_keeps_results_and_others_files(measured):
    (measured.cache / "theirs").touch()
    assert "removed 1 local environment" in measured.run("clean", "--backend=local")
    assert (paths.cache().exists(), (measured.cache / "theirs").exists()) == (False, True)
    measured.run(*COMMAND)
    assert (measured.runs, len(measured.built)) == ([], 1)
    measured.run(*COMMAND, "--fresh")
    assert len(measured.built) == 2
