"""Real releases: 1.15, Keras 2 (2.15) and Keras 3 (2.16)."""

import subprocess

import pytest

from tfmatrix.backends.local import LocalBackend
from tfmatrix.model.states import Device
from tfmatrix.releases import spec
from tfmatrix.releases.resolve import lock_for
from tfmatrix.releases.targets import Target

GROWTH = 'metric = "memory-growth"\nthreshold = 0.1\nsteps = 2000'
IDLE = "while True:\n    lap()"


def test_the_matrix_and_its_reuse(user):
    command = ["matrix", "graph-mode-threads", "fit-epoch-overhead", "--tf=1.15,2.16"]
    cells = user.json(*command)
    assert [c["verdict"] for c in cells] == ["affected", "not-applicable", "unaffected", "affected"]
    assert cells[3]["evidence"]["suspect"]["iterators_made"] >= 1
    assert cells[3]["evidence"]["control"]["iterators_made"] == 0
    assert cells[3]["workarounds"][0]["answer"] == "helps"
    assert user.json(*command) == cells
    assert "reusing 4 stored cells" in user.err


@pytest.mark.slow
def test_placement_is_seen_in_every_generation(user):
    train = """
        import numpy as np
        from tfmatrix.worker import compat
        model = compat.keras.Sequential([compat.layers.Dense(1, input_shape=(1,))])
        model.compile("sgd", "mse")
        while True:
            model.train_on_batch(np.ones((2, 1)), np.ones((2, 1)))
            lap()
    """
    table = 'metric = "symptom"\nalso = { time = 2 }\nsymptoms = [{ lacks = "cudnn_rnn" }]'
    for cell in user.json("matrix", user.scenario("placed", train, table), "--tf=1.15,2.15,2.16"):
        seen = cell["evidence"]["suspect"]
        assert (seen["gpu_share"], seen["cudnn_rnn"], seen["execution"]) == (0, False, "as a graph")
        assert seen["operations_placed"] > 5
        assert "gpu_share" not in cell["evidence"]["control"]  # absent, not zero


def test_waking_up_for_a_turn_is_not_part_of_a_step(user):
    slow_to_wake = """
        while True:
            before = time.monotonic()
            lap()
            time.sleep(0.06 if time.monotonic() - before > 0.01 else 0.002)
    """
    (cell,) = user.json("matrix", user.scenario("drowsy", slow_to_wake), "--tf=1.15")
    assert cell["verdict"] == "unaffected"


def test_a_warning_is_seen_however_long_its_line(user):
    table = 'metric = "symptom"\nsymptoms = [{ warning = "node.*was changed" }]'
    user.scenario("long", "print('node', 'x' * 90000, 'was changed')", table, "print('node')")
    assert user.json("matrix", "long.py", "--tf=1.15")[0]["verdict"] == "affected"


def test_a_pooling_allocator_does_not_hide_a_peak(user):
    (cell,) = user.json(
        "matrix", "eager-call-peak-memory", "--tf=2.16", "--env=TF_ENABLE_ONEDNN_OPTS=1"
    )
    assert (cell["verdict"], cell["suspect_cost"]) == ("affected", pytest.approx(164, rel=0.15))


def test_planted_leaks_are_found_and_planted_caches_are_not(user):
    def keeping(size, most=None):
        return f"""
            import collections
            kept = collections.deque(maxlen={most})
            while True:
                kept.append(bytearray({size}))
                lap()
        """

    in_a_child = """
        import multiprocessing
        def hoard(pipe, kept=[]):
            while pipe.recv():
                kept.append(b"x" * int("5000"))
                pipe.send(1)
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=hoard, args=(theirs,)).start()
        while True:
            ours.send(1), ours.recv(), lap()
    """
    bodies = {
        "leak": keeping(180),
        "child": in_a_child,
        "cache": keeping(9000, 900),
        "late": keeping(900, 5000),
    }
    files = [user.scenario(name, body, GROWTH, IDLE) for name, body in bodies.items()]
    cells = user.json("matrix", *files, "--tf=1.15")
    assert [c["verdict"] for c in cells] == ["affected", "affected", "unaffected", "unaffected"]
    assert cells[0]["difference"] == pytest.approx(0.25, abs=0.03)


@pytest.mark.slow
def test_growth_through_holes_in_the_heap_shows(user):
    """2.9 keeps only 4 KB a call, which is under the threshold."""
    (cell,) = user.json("matrix", "py-function-leak", "--tf=2.9")
    assert (cell["verdict"], cell["difference"] > 50) == ("affected", True)


def test_explain_points_to_the_iterator(user):
    found = user.json("explain", "validation-overhead", "--tf=2.15", "--flame=flame.svg")
    assert found["functions"][0]["function"] == "make_iterator"
    assert "make_iterator" in (user.folder / "flame.svg").read_text()


def test_a_new_scenario_runs_and_can_be_exported(user):
    user.run("new", "mine")
    (cell,) = user.json("matrix", "mine.py", "--tf=1.15")
    assert cell["verdict"] == "affected"
    user.write("alone.py", user.run("export", "mine.py"))
    folder = LocalBackend().where(lock_for(Target(spec.resolve_one("1.15"), "x86_64", Device.CPU)))
    command = [f"{folder}/bin/python", "-I", "alone.py", "control"]
    assert (
        "ms a step"
        in subprocess.run(command, cwd=user.folder, capture_output=True, text=True).stdout
    )
