import shutil
import subprocess
import sys

import pytest

from tfmatrix.cli import main


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("matrix recompil", "did you mean recompile?"),
        ("matrix --tf 2.9..2.4", "backward"),
        ("matrix nothing.py", "there is no file"),
        ("matrix recompile --metric time", "is for scripts"),
        ("matrix recompile --threshold 0.9", "above 1"),
        ("matrix --with tensorflow==2.9", "choose TensorFlow with --tf"),
        ("matrix --with intel-tensorflow", "would replace TensorFlow"),
        ("matrix --backend podman", "is not one of auto, local, docker"),
        ("matrix --shard 3/2", "not a shard"),
        ("matrix --tf 1.15 --python 3.10 --backend local", "no wheel for Python 3.10"),
        ("matrix --tf 1.15 --jobs 99999 --backend local --device cpu", "a core for each job"),
        ("bisect recompile --good 2.9", "either --good"),
        ("bisect recompile --good 2.9 --bad 2.9.3", "two releases"),
        ("check recompile --from none.txt --to 2.9", "there is no file"),
        ("explain recompile --tf 2.1..2.4", "one release or two"),
        ("report --from 2.9", "go together"),
        ("merge nowhere", "there is no folder"),
    ],
)
def test_bad_input_gets_one_line_before_any_download(command, said, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TFMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TFMATRIX_RESULTS", str(tmp_path / "results"))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(command.split()) == 2
    assert said in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "cache").exists()


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this machine has an NVIDIA driver")
def test_a_gpu_run_without_a_gpu_is_refused(user):
    user.run("matrix", "--device=gpu", status=2)
    assert (
        user.err == "tfmatrix: no usable GPU: there is no NVIDIA driver (nvidia-smi is missing)\n"
    )


def test_new_never_overwrites(user):
    user.write("mine.py", "precious = 1")
    user.run("new", "mine", status=2)
    assert (user.folder / "mine.py").read_text() == "precious = 1"


@pytest.mark.parametrize(
    "target",
    ["s.py", "helper.py", "link", "rows.csv", "../data/a.txt", "old.txt", ".env", "extensionless",
     "../results/cells.jsonl.gz", "../results/matrix/any.json"],
)  # fmt: skip
def test_output_overwrites_no_input_and_no_result(world, target):
    for name in ("helper.py", "rows.csv", "../data/a.txt", "old.txt", ".env", "extensionless"):
        world.write(name, "x = 1")
    world.run("matrix", world.write("s.py", "import helper; open('rows.csv')"), "--tf=2.9")
    (world.folder / "link").symlink_to("s.py")
    before = {path: path.read_bytes() for path in world.folder.parent.rglob("*") if path.is_file()}
    script = "extensionless" if target == "extensionless" else "s.py"
    options = ["--from=old.txt", "--to=2.9", "--data=../data", f"--output={target}"]
    world.run("check", script, *options, status=2)
    assert "would overwrite" in world.err
    if "results" in target or target.endswith(".py"):
        world.run("report", f"--output={target}", status=2)
    assert {p: p.read_bytes() for p in world.folder.parent.rglob("*") if p.is_file()} == before


@pytest.mark.parametrize(
    "reader", ["2>&1 | true", ">&-", ">&- 2>&-", "--output=/dev/stdout | true"]
)
def test_a_failing_check_exits_1_whoever_reads_it(user, reader):
    user.write("s.py", "raise ValueError")
    check = "check s.py --from=1.15 --to=1.15 --backend=local --device=cpu"
    command = ["bash", "-o", "pipefail", "-c", f'"$0" -m tfmatrix {check} {reader}', sys.executable]
    done = subprocess.run(command, cwd=user.folder, env=user.env, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert list(user.results.glob("comparison/*.error.json"))
