import base64
import shlex
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfmatrix import privacy
from tfmatrix.run.cluster import _portable
from tfmatrix.worker.protocol import Result
from tfmatrix.workloads import script

KEY, TOKEN, PAT, PHRASE = "sk-live4abcdefgh9", "hf_qwertyuiopas", "ghp_zxcvbnmlkj", "otter anvil!"


@pytest.fixture(autouse=True)
def _nothing_is_hidden_yet(monkeypatch):
    monkeypatch.setattr(privacy, "_hidden", set())


def test_nothing_that_was_passed_is_published_and_the_command_still_works(world):
    world.write(".env", "export WHATEVER='plum-tree-cobalt'  # mine")
    variables = [
        f"--env=GITHUB_PAT={PAT}",
        f"--env=MOTTO={PHRASE}",
        "--env=TOKENIZERS_PARALLELISM=false",
    ]
    arguments = ["--", "--api-key", KEY, f"--hf-token={TOKEN}", "--pin", "48213", "--epochs", "10"]
    said = f"KeyError: {KEY} {TOKEN[:11]} {quote(PHRASE)} plum-tree-cobalt "
    said += base64.b64encode(PAT.encode()).decode()
    fails = Result(failure=said, log=f"{said} printed-in-passing")
    world.cost = lambda run: fails if run.minor == (2, 10) else 3 if run.minor > (2, 10) else 1
    shown = world.run(
        "matrix", world.write("s.py"), "--tf=2.9..2.11", *variables, *arguments, status=1
    )
    log = Path(world.err.partition("what it printed is in ")[2].split()[0]).read_text()
    shown += world.run("bisect", "s.py", "--good=2.9", "--bad=2.11", *variables, *arguments)
    shown += world.run("check", "s.py", "--from=2.9", "--to=2.10", *variables, *arguments, status=1)
    shown += world.published()
    parts = [
        "abcdefgh",
        "qwertyui",
        "zxcvbn",
        "otter",
        "anvil",
        "cobalt",
        "48213",
        "in-passing",
        "Z2hw",
    ]
    assert [part for part in parts if part in shown] == []
    assert ("KeyError" in shown, "printed-in-passing" in log) == (True, True)

    command = world.json("report")[0]["command"]
    assert "TOKENIZERS_PARALLELISM=false" in command
    assert command.endswith("--epochs 10")
    words = shlex.split(command)[1:]
    for value in (KEY, TOKEN, PAT, PHRASE, "48213"):
        words = [word.replace(privacy.shown_value(value), value) for word in words]
    world.run(*words)
    assert "reusing 1 stored cell" in world.err


def test_keys_in_the_script_and_its_settings_are_hidden_too(world):
    world.write("config.json", '{"db": {"password": "Summer2024!", "layer": "dense"}}')
    world.write("s.py", "%env WHATEVER=tigerlily77\nAPI_KEY = 'letmein99'")
    world.cost = lambda run: Result(failure="KeyError: Summer2024! tigerlily77 letmein99 dense")
    (cell,) = world.json("matrix", "s.py", "--tf=2.9", status=1)
    assert cell["reason"] == "KeyError: <hidden> <hidden> <hidden> dense"


def test_a_gap_that_was_not_filled_in_is_refused(world):
    world.run("matrix", world.write("s.py"), "--", "--key=<hidden-1a2b3c>", status=2)
    assert "<hidden-1a2b3c>" in world.err


def test_two_secret_values_give_two_columns(world):
    cells = world.json(
        "matrix", world.write("s.py"), "--tf=2.9", f"--env=A={KEY}", f"--env=A={PAT}"
    )
    assert len({cell["label"] for cell in cells}) == 2
    assert all(cell["label"] in world.err for cell in cells)


def test_key_files_stay_on_this_machine(world):
    private = [".env", "prod.env", "config/.env.local", ".netrc"]
    for name in (*private, "s.py", "rows.csv"):
        world.write(name, "A=1")

    def names(files):
        return sorted(n.partition("/work/")[2] for n in files if n.startswith("files/"))

    world.run("matrix", "s.py", "--tf=2.9")
    assert names(world.runs[0].launch.files) == sorted([*private, "rows.csv", "s.py"])
    world.is_remote = True
    world.run("matrix", "s.py", "--tf=2.9")
    assert names(world.runs[0].launch.files) == ["rows.csv", "s.py"]
    assert "not sent to other machines: .env, .env.local, .netrc, prod.env" in world.err
    loaded = script.load(Path("s.py"), script.ScriptOptions("time", 1.5))
    assert names(_portable(loaded).files) == ["rows.csv", "s.py"]


@pytest.mark.parametrize("name", ["tf", "triggered"])
def test_a_symptom_is_matched_before_it_is_scrubbed(world, monkeypatch, name):
    monkeypatch.setattr("getpass.getuser", lambda: name)
    line = "5 calls triggered tf.function retracing"
    results = {"suspect": Result(seen={line: line}), "cure": Result(failure=line)}
    for symptom, result in zip(("warning", "failure"), results.values(), strict=True):
        world.cost = lambda run, found=result: found if run.variant == "suspect" else Result()
        world.scenario(f'metric = "symptom"\nsymptoms = [{{ {symptom} = "{line[8:]}" }}]')
        assert world.json("matrix", "mine.py", "--tf=2.9")[0]["verdict"] == "affected"
        assert world.json("report")[0]["verdict"] == "affected"


@pytest.mark.parametrize(
    ("argument", "kept"),
    [*((x, True) for x in ["10", "0.001", "1e-4", "-1", "4096", "500000", "False"]),
     *((x, True) for x in ["--fp16", "-v", "--lr=0.1"]),
     *((x, False) for x in ["4821", "adam", "-phunter", "/srv/x", "--a1b2c3d4", "--user=ann"])],
)  # fmt: skip
def test_what_is_known_to_be_harmless(argument, kept):
    assert (privacy.shown_arguments([argument]) == (argument,)) is kept


@given(st.text(st.characters(codec="utf-8", exclude_characters="<>hiden"), min_size=8, max_size=30))
def test_a_hidden_value_is_in_no_message(value):
    privacy._hidden.clear()
    privacy.hide(value)
    for form in (value, repr(value)[1:-1], quote(value)):
        assert privacy.is_harmless(value) or form not in privacy.scrub(f"ValueError: bad {form}!")


@pytest.mark.parametrize(
    ("passed", "secret"),
    [("p@ss1!", "p@ss1!"), ("postgres://bob:x7-Qa-9z!@db/x", "x7-Qa-9z!"), ("pw=Zq9", "Zq9")],
)
def test_a_short_secret_or_a_part_of_a_value(passed, secret):
    privacy.hide(passed)
    assert privacy.scrub(f"refused {secret} twice") == "refused <hidden> twice"


def test_ordinary_messages_stay_whole():
    privacy.hide(KEY)
    text = "KeyError: Conv2DBackpropFilter TensorArrayV2_1 MobileNetV3Small at 0x7f3a2c0b1d30"
    assert privacy.scrub(text) == text


def test_names_and_logins_are_removed(monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "lab-7")
    monkeypatch.setattr("getpass.getuser", lambda: "someone")
    text = f"{Path.home()}/x.py by someone on lab-7 from https://me:pw@index.test/"
    assert privacy.scrub(text) == "~/x.py by <user> on <host> from https://index.test/"
