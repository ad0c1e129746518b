"""A sample's writes reach neither the user's files nor the next sample."""

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from helpers import SLOW
from tfmatrix import paths

TF = "--tf=1.15"
VANDAL = """
    import os, pathlib, shutil, subprocess, sys, tempfile
    here, data, name = sys.argv[1:4]
    for folder in (".", here, data, "..", "~", "~/.keras", "/tmp", "/var/tmp", "/dev/shm",
                   tempfile.gettempdir(), *sys.argv[4:]):
        mark = os.path.join(os.path.expanduser(folder), name + str(len(folder)))
        assert not os.path.exists(mark), f"{folder} carried over"
        subprocess.run(["touch", mark], check=True)
    for path in (f"{here}/model.h5", f"{data}/rows.csv", "~/.keras/keras.json"):
        with open(os.path.expanduser(path), "r+") as stream:
            assert "ruined" not in stream.read(), f"{path} carried over"
            stream.write("ruined")
    assert open("model.h5").read().endswith("ruined") and os.path.exists("images/rows.csv")
    os.replace(tempfile.mkstemp()[1], "saved"), pathlib.Path("saved").rename("../saved")
    for folder in sys.argv[4:5]:
        os.rename(folder, folder + "-old")
    os.rename("empty", "moved"), shutil.rmtree("logs"), os.mkdir("logs"), os.chmod("logs", 0)
    try:
        mark = os.path.join(sys.prefix, name)
        assert not os.path.exists(mark), "the environment carried over"
        open(mark, "w").close()
    except PermissionError:
        pass
"""


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_whatever_path_it_writes_to(user, backend):
    root = user.folder.parent / "mine"
    user.folder = root / "my work"
    data, elsewhere = root / "images", root / "elsewhere"
    for folder in (user.folder / "logs", user.folder / "empty", data, elsewhere):
        folder.mkdir(parents=True)
    for path in (user.folder / "model.h5", user.folder / "logs/old", data / "rows.csv"):
        path.write_text("precious")
    user.write("s.py", VANDAL)
    before, name = contents(root), uuid.uuid4().hex
    more = [elsewhere, Path.home()] if backend == "local" else []
    options = [TF, f"--backend={backend}", f"--data={data}", "--", user.folder, data, name, *more]
    (cell,) = user.json("matrix", "s.py", *options)
    assert (cell["verdict"], contents(root)) == (None, before)
    assert not [
        p for f in ("/tmp", "/var/tmp", "/dev/shm", Path.home()) for p in Path(f).glob(f"{name}*")
    ]


def test_variants_that_run_side_by_side_do_not_see_each_others_writes(user, backend):
    body = "open('/tmp/tfmatrix-test-mark', 'x').close()\n"
    user.scenario(
        "s", body + SLOW, control="time.sleep(0.1)\nopen('/tmp/tfmatrix-test-mark', 'x')\n" + SLOW
    )
    assert user.json("matrix", "s.py", TF, f"--backend={backend}")[0]["verdict"] == "unaffected"


def test_downloads_are_kept_and_never_timed(user, backend):
    user.write(
        "s.py",
        """
        import os, time
        path = os.path.expanduser("~/.keras/datasets/mnist.npz")
        if not os.path.exists(path):
            time.sleep(1), open(path, "w").close()
        """,
    )
    assert user.json("matrix", "s.py", TF, f"--backend={backend}")[0]["suspect_cost"] < 0.25


def test_a_file_that_was_read_from_elsewhere_outdates_the_result(user):
    library, record = user.folder.parent / "library", user.folder.parent / "rows.txt"
    library.mkdir()
    (library / "helper.py").write_text("PAUSE = 0.02")
    record.write_text("0")
    user.write(
        "s.py",
        f"""
        import subprocess, sys, time
        sys.path.insert(0, "../library")
        import helper
        time.sleep(helper.PAUSE + float(subprocess.check_output(["cat", "{record}"])))
        """,
    )
    for path, text, cost in (
        (None, "", 0.02),
        (library / "helper.py", "PAUSE = 0.2", 0.2),
        (record, "0.2", 0.4),
    ):
        if path:
            path.write_text(text)
            assert user.json("report")[0]["outdated"]
        assert cost < user.json("matrix", "s.py", TF)[0]["suspect_cost"] < cost + 0.15
    user.run("matrix", "s.py", TF)
    assert "reusing 1 stored cell" in user.err


def test_an_ordinary_user_gets_overlays_too():
    """Root needs no user namespace, so as root this drops to nobody."""
    folder = Path(tempfile.mkdtemp())
    try:
        for name in ("layers", "mine"):
            (folder / name).mkdir()
        shutil.copy(paths.WORKER / "overlay.py", folder)
        (folder / "mine/model.h5").write_text("precious")
        code = f"""if True:
            import encodings.unicode_escape, encodings.latin_1, os, overlay
            if os.geteuid() == 0:
                for path in ("", "/layers", "/mine", "/mine/model.h5"):
                    os.chown("{folder}" + path, 65534, 65534)
                os.setgroups([]), os.setgid(65534), os.setuid(65534)
                overlay.libc.prctl(4, 1, 0, 0, 0)  # what an exec would do: own /proc/self again
            overlay.enter("{folder}/layers", [], {{}})
            for path in ("mine/model.h5", "/var/tmp/{folder.name}"):
                open(path, "w").write("ruined")
                assert open(path).read() == "ruined"
        """
        subprocess.run([sys.executable, "-B", "-c", code], cwd=folder, check=True)
        assert (folder / "mine/model.h5").read_text() == "precious"
        assert not os.path.exists(f"/var/tmp/{folder.name}")
    finally:
        subprocess.run(["chmod", "-R", "u+rwx", folder])
        shutil.rmtree(folder)


def test_without_namespaces_a_users_script_is_refused_unless_they_opt_out(user):
    forbid = 'echo 0 > /proc/sys/user/max_mnt_namespaces && exec "$@"'  # in the new namespace only
    user.prefix = ["unshare", "--user", "--map-root-user", "sh", "-c", forbid, "sh"]
    user.write("s.py", "assert not __import__('os').path.exists('made'); open('made', 'w')")
    for name in ("s.py", user.scenario("mine", SLOW)):
        user.run("matrix", name, TF, status=2)
        assert "--backend docker" in user.err
        assert "--no-isolation" in user.err
    user.run("matrix", "s.py", "graph-mode-threads", TF, "--no-isolation")
    user.run("matrix", "graph-mode-threads", TF)
    assert not (user.folder / "made").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "pyproject.toml",
            '[tool.poetry]\nname = "mine"\n[tool.poetry.dependencies]\ntensorflow = "*"',
        ),
        ("setup.py", "import setuptools; setuptools.setup(install_requires=['tensorflow'])"),
        ("requirements.txt", "-r more.txt\ntensorflow==2.9.3"),
    ],
)
def test_a_project_is_never_built_in_the_users_folder(user, name, text):
    user.write("setup.py", "import setuptools; setuptools.setup()")
    user.write("more.txt", f"-e {user.folder.as_uri()}")
    user.write(name, text)
    before = contents(user.folder)
    user.run("check", "predict-in-loop", "--from", name, "--to=2.9", status=2)
    assert contents(user.folder) == before
    assert "never built" in user.err or "not from an index" in user.err
