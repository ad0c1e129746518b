"""Users' own scripts, bisected and blamed, on real releases."""

import hashlib
import http.server
import io
import json
import threading
import zipfile

import pytest

UNTIDY = """\
import os, sys, multiprocessing
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
import tensorflow as tf
import sibling
!pip install tensorflow==2.3
%matplotlib inline
if __name__ == "__main__":
    assert tf.__version__ == "1.15.5" and sys.argv[1:] == ["--n", "é"]
    assert open("rows.csv").read() == "1,2" and not os.path.exists("model.h5")
    open("model.h5", "w").close()
    print("x" * 10**6)
    with multiprocessing.Pool(1) as pool:
        pool.map(sibling.work, [0.1])
    input("Press Enter")
    sys.exit(0)
"""
BY_VERSION = """
    import time, tensorflow as tf
    if tf.__version__ in {broken}:
        raise ValueError("not here")
    time.sleep({slow} if tf.__version__ >= "1.15" else 0.02)
"""


def test_an_untidy_script_from_windows(user):
    (user.folder / "my script.py").write_bytes(UNTIDY.replace("\n", "\r\n").encode("utf-8-sig"))
    user.write("sibling.py", "import time\ndef work(seconds): time.sleep(seconds)")
    user.write("rows.csv", "1,2")
    user.write("fast.py", "import tensorflow")
    before = sorted(user.folder.iterdir())
    (cell,) = user.json(
        "matrix", "my script.py", "--control=fast.py", "--tf=1.15", "--", "--n", "é"
    )
    assert cell["verdict"] == "affected"
    assert sorted(user.folder.iterdir()) == before


@pytest.mark.slow
def test_a_childs_import_of_tensorflow_is_not_the_scripts_time(user):
    script = """
        import multiprocessing, time
        def work(_):
            {}
            time.sleep(0.3)
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                pool.map(work, range(2))
    """
    user.write("importing.py", script.format("import tensorflow; tensorflow.keras.Model"))
    user.write("bare.py", script.format("pass"))
    (cell,) = user.json("matrix", "importing.py", "--tf=1.15")
    (bare,) = user.json("matrix", "bare.py", "--tf=1.15")
    assert 0.3 < cell["suspect_cost"] < 2 * bare["suspect_cost"]


def test_a_failing_script_is_an_error_there_and_not_the_baseline(user):
    user.write("s.py", BY_VERSION.format(broken=["1.14.0"], slow=0.02))
    cells = user.json("matrix", "s.py", "--tf=1.14,1.15", status=1)
    assert [(c["verdict"], c["reason"]) for c in cells] == [
        ("error", "ValueError: not here"),
        (None, "there is nothing to compare it with"),
    ]


def test_leaks_show_with_no_baseline_and_a_time_out_clears_only_an_endless_loop(user):
    loop = "import time\nkept = []\n{}:\n    {}(b'x' * int('200000'))\n    time.sleep(0.01)"
    ended_by_an_exception = "def drain():\n    while True: [].pop()\n"
    ended_by_an_exception += "try: drain()\nexcept IndexError: pass"
    files = [
        user.write("leak.py", loop.format("while True", "kept.append")),
        user.write("fine.py", loop.format("while True", "len")),
        user.write(
            "unfinished.py",
            f"{ended_by_an_exception}\n{loop.format('for _ in range(10**6)', 'len')}",
        ),
    ]
    options = ["--tf=1.15", "--metric=memory-growth", "--timeout=0.8", "--threshold=1000"]
    cells = user.json("matrix", *files, *options)
    assert [cell["verdict"] for cell in cells] == ["affected", "unaffected", "inconclusive"]
    assert 10_000 < cells[0]["difference"] < 22_000


def test_a_hang_fails_a_check_of_memory(user):
    user.write("s.py", BY_VERSION.format(broken=[], slow=1000) + "    block = b'x' * 10**8")
    options = ["--from=1.14", "--to=1.15", "--metric=peak-memory", "--timeout=1", "--no-blame"]
    found = user.json("check", "s.py", *options, status=1)
    assert (found["result"], found["ratio"], found["cut_off"]) == ("fail", None, ["after"])


def test_how_a_script_ends(user):
    start = "import concurrent.futures as f, multiprocessing as m, os, threading as t, time\n"
    start += "def train(*_): raise RuntimeError('no luck')\n"
    failing = {
        "thread": "t.Thread(target=train).start()",
        "daemon": "t.Thread(target=train, daemon=True).start(); time.sleep(9)",
        "executor": "f.ThreadPoolExecutor().submit(train); time.sleep(0.2)",
        "pool": "pool = m.Pool(1); pool.apply_async(train).wait()",
        "process": "p = m.Process(target=train); p.start(); p.join()",
        "status": "os._exit(3)",
    }
    fine = {
        "manager": "d = m.Manager().dict(); pool = f.ProcessPoolExecutor(1); pool.submit(id, 1)",
        "at_once": "os._exit(0)",
        "asked": "assert f.ThreadPoolExecutor().submit(train).exception()",
        "stopped": "p = m.Process(target=time.sleep, args=[9]); p.start(); p.terminate(); p.join()",
    }
    files = [user.write(f"{name}.py", start + code) for name, code in (failing | fine).items()]
    for release, names in (("1.15", files), ("2.15", files[:2])):  # Python 3.7 has no hook
        cells = user.json("matrix", *names, f"--tf={release}", status=1)
        assert [c["verdict"] for c in cells] == (["error"] * 6 + [None] * 4)[: len(names)]
        assert all("no luck" in cell["reason"] for cell in cells[:4])


@pytest.mark.parametrize(
    ("handler", "call", "said"),
    [
        ("traceback.print_exc()", "work.run()", "traceback of AttributeError"),
        ("pass", "multiprocessing.Pool(1).apply(work.run)", "AttributeError at work.py line 7"),
        ("pass", "tf.__version__ >= '1.15' and sys.exit(); work.run()", "exits at s.py line 2"),
    ],
    ids=["printed", "silent, in a child", "exit"],
)
def test_a_side_that_skips_its_work_is_no_pass(user, handler, call, said):
    work = f"""\
        import time, traceback, tensorflow as tf
        def run():
            try:
                if tf.__version__ >= "1.15":
                    tf.gone
                time.sleep(0.3)
            except AttributeError:
                {handler}
    """
    user.write("work.py", work)
    user.write("s.py", f"import multiprocessing, sys, tensorflow as tf, work\n{call}")
    assert said in user.json("check", "s.py", "--from=1.14", "--to=1.15", status=1)["reason"]


def test_a_script_that_gives_up_on_both_sides_compared_nothing(user):
    user.write("s.py", "try:\n    open('rows.csv')\nexcept Exception as error:\n    print(error)")
    found = user.json("check", "s.py", "--from=1.15", "--to=1.15", status=1)
    assert "FileNotFoundError at s.py line 3" in found["reason"]


@pytest.mark.slow
def test_each_sample_proves_what_it_ran(user):
    user.write(
        "s.py",
        """
        import keras, keras.layers, tensorflow as tf
        from keras.optimizers.legacy import SGD
        assert keras.__version__.startswith("2.") and keras.layers.Dense is tf.keras.layers.Dense
        """,
    )
    user.write(
        "undoes.py",
        """
        import os, sys
        sys.path = [path for path in sys.path if path not in os.environ["PYTHONPATH"].split(":")]
        import keras, tensorflow
        """,
    )
    cells = user.json("matrix", "s.py", "undoes.py", "--tf=2.16", "--legacy-keras", status=1)
    assert [cell["verdict"] for cell in cells] == [None, "error"]
    assert "imported Keras 3" in cells[1]["reason"]
    user.write("tensorflow.py", "__version__ = '1.15.5'")
    user.write("s.py", "import os; os.environ['TF_CPP_MIN_LOG_LEVEL'] = '3'; import tensorflow")
    assert "in place of" in user.json("matrix", "s.py", "--tf=1.15", status=1)[0]["reason"]


def test_a_secret_in_a_real_exception_is_not_stored(user):
    user.write("../.env", "KEY=plum-tree-cobalt")
    user.write("s.py", "print('otter'); raise KeyError(open('../.env').read().split('=')[1])")
    assert user.json("matrix", "s.py", "--tf=1.15", status=1)[0]["reason"] == "KeyError: '<hidden>'"
    stored = "".join(path.read_text() for path in user.results.rglob("*.json"))
    assert not [word for word in ("cobalt", "otter") if word in stored]


@pytest.mark.slow
def test_bisect_steps_around_a_release_and_blames_tensorflow(user):
    user.write("s.py", BY_VERSION.format(broken=["1.14.0"], slow=1000))
    command = ["bisect", "s.py", "--good=1.15.0", "--bad=1.13", "--timeout=0.5"]
    found = user.json(*command)
    (change,) = found["changes"]
    assert (change["before"], change["after"], change["direction"]) == ("1.13.2", "1.15.0", "worse")
    assert (found["skipped"], change["blame"]) == (["1.14.0"], "tensorflow")
    assert change["link"].endswith("v1.13.2...v1.15.0")


def test_a_check_passes_fails_or_cannot_run(user):
    user.write("s.py", BY_VERSION.format(broken=[], slow=0.2))
    assert user.json("check", "s.py", "--from=1.15", "--to=1.14")["result"] == "pass"
    assert "FAIL" in user.run("check", "s.py", "--from=1.14", "--to=1.15", "--no-blame", status=1)
    user.write("s.py", BY_VERSION.format(broken=["1.15.5"], slow=0))
    assert user.json("check", "s.py", "--from=1.14", "--to=1.15", status=1)["result"] == "error"


# 1.14.0 came out in June 2019, and 1.15.0 in October.
PLANTED = {"1.0": ("01", 0.02), "1.1": ("07", 0.02), "1.2": ("08", 0.15), "1.3": ("09", 0.15)}


def wheel(version):
    info = f"tfmatrix_planted-{version}.dist-info"
    files = {
        "tfmatrix_planted.py": f"import time\ndef work(): time.sleep({PLANTED[version][1]})\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: tfmatrix-planted\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


class Index(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        files = [
            {
                "filename": (name := f"tfmatrix_planted-{version}-py3-none-any.whl"),
                "url": f"/{name}",
                "hashes": {"sha256": hashlib.sha256(wheel(version)).hexdigest()},
                "upload-time": f"2019-{month}-01T00:00:00Z",
            }
            for version, (month, _) in PLANTED.items()
        ]
        page = {"meta": {"api-version": "1.0"}, "name": "tfmatrix-planted", "files": files}
        body = (
            wheel(self.path.split("-")[1])
            if self.path.endswith(".whl")
            else json.dumps(page).encode()
        )
        self.send_response(200 if "planted" in self.path else 404)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def planted(user):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        user.env["PIP_EXTRA_INDEX_URL"] = f"http://me:hunter2@127.0.0.1:{server.server_port}/simple"
        header = '# /// script\n# dependencies = ["tfmatrix-planted"]\n# ///\n'
        yield user.write("s.py", header + "import tfmatrix_planted\ntfmatrix_planted.work()")
        server.shutdown()


@pytest.mark.slow
def test_a_planted_regression_in_a_package_is_blamed_on_it(user, planted):
    (change,) = user.json("bisect", planted, "--good=1.14", "--bad=1.15.0")["changes"]
    assert change["culprit"] == {"package": "tfmatrix-planted", "before": "1.1", "after": "1.2"}
    assert change["cause"].endswith("pin tfmatrix-planted<=1.1")
    stored = "".join(path.read_text() for path in user.results.rglob("*.*"))
    assert "hunter2" not in stored + user.out + user.err


@pytest.mark.slow
def test_blame_works_between_two_requirements_files(user, planted):
    pins = "tensorflow==1.14.0\r\nprotobuf==3.8.0  # old\r\ntfmatrix-planted=={}\r\n"
    (user.folder / "old.txt").write_bytes(pins.format("1.1").encode("utf-16"))
    user.write("new.txt", pins.format("1.2"))
    found = user.json("check", planted, "--from=old.txt", "--to=new.txt", status=1)
    assert found["culprit"] == {"package": "tfmatrix-planted", "before": "1.1", "after": "1.2"}
