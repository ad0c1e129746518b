import gzip
import itertools
import json
import shutil
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from helpers import record
from tfmatrix import paths
from tfmatrix.errors import UsageError
from tfmatrix.judge.verdicts import is_error
from tfmatrix.report.cells import cells_of
from tfmatrix.store.merge import merge
from tfmatrix.store.store import PACK, Store

# Real runs of the commits that defined the formats wrote these. Never edit them.
FORMAT_1 = Path(__file__).parent / "formats" / "1"
FORMAT_2 = FORMAT_1.with_name("2")


def store_of(folder, *records):
    for made in records:
        Store(folder).put(made, error=is_error(made))
    return Store(folder)


def lines_of(pack):
    return gzip.decompress(pack.read_bytes()).splitlines()


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_every_format_1_cell_keeps_its_samples_through_a_merge(tmp_path):
    texts = [*lines_of(FORMAT_1 / PACK), *map(Path.read_bytes, FORMAT_1.glob("*/*.json"))]
    merge([Store(FORMAT_1)], Store(tmp_path), is_error, pack=True)
    assert {json.loads(line)["format"] for line in lines_of(tmp_path / PACK)} == {2}
    new = {entry.record.key: entry.record for entry in Store(tmp_path).entries()}
    assert len(new) == len(texts) > 468
    for old in map(json.loads, texts):
        migrated = new[old["key"]]
        kept = {key: old[key] for key in ("rounds", "evidence", "workload", "change") if key in old}
        assert "hunter2" in old["command"] or holds(migrated.model_dump(mode="json"), kept)
        used = migrated.experiment.environment
        assert migrated.packages.get(used.lock) == old["environment"].get("packages")
        assert migrated.experiment.machine.cpu == old["machine"]["cpu"]


def test_format_1_cells_stay_current_and_are_judged_by_their_own_rule(world):
    world.results.mkdir()
    shutil.copy(FORMAT_1 / PACK, world.results)
    cells = {(c["scenario"], c["tensorflow"]): c for c in world.json("report")}
    assert {name for (name, _), c in cells.items() if c["outdated"]} == {"py-function-leak"}
    others = Counter(c["verdict"] for (name, _), c in cells.items() if name != "models-in-loop")
    assert others == {"not-applicable": 67, "unaffected": 209, "affected": 164, "inconclusive": 2}
    assert cells["recompile", "2.4.4"]["interval"] == pytest.approx([0.93626, 1.08639], abs=1e-5)
    loops = [cells["models-in-loop", v] for v in ("2.9.3", "2.12.1", "2.15.1", "2.19.1")]
    assert [(c["verdict"], c["workarounds"][0]["answer"]) for c in loops] == [
        ("unaffected", "not needed"),
        ("affected", "helps"),
        *[("affected", "does not help")] * 2,
    ]
    assert [round(c["beside"][0]["growth"], -1) for c in loops] == [10, 240, 3000, 4340]
    page = world.run("report", "custom-loop-rebuild", "--format=html")
    assert ("not reproduced at this size" in page, "contradicted" in page) == (True, False)


def test_format_1_scripts_open_without_what_was_passed_to_them(world):
    world.run("merge", FORMAT_1)
    cells = {c["tensorflow"]: c for c in world.json("report", "train.py")}
    assert [c["verdict"] for c in cells.values()] == [None, "affected", "error"]
    assert not any(cell["outdated"] for cell in cells.values())
    assert not [word for word in ("hunter2", "Traceback") if word in world.published()]
    assert "Traceback" in next(world.cache.rglob("*.log")).read_text()


def test_a_format_1_cell_is_reused_but_never_added_to(world):
    world.cost = lambda run: 9 if run.variant == "suspect" else 1
    command = ["matrix", "validation-overhead", "--tf=2.9"]
    world.run(*command)
    (new,) = world.results.glob("matrix/*.json")
    here = json.loads(new.read_text())["experiment"]
    new.unlink()
    (path,) = FORMAT_1.glob("matrix/validation-overhead-*")
    old = json.loads(path.read_text()) | {"machine": here["machine"], "backend": "local"}
    old["environment"]["lock"] = here["variants"]["suspect"]["environment"]["lock"]
    (world.results / "matrix" / path.name).write_text(json.dumps(old))
    (cell,) = world.json(*command)
    assert (cell["key"], world.runs) == (old["key"], [])
    (cell,) = world.json(*command, f"--threshold={cell['ratio']}")
    assert (cell["key"] != old["key"], cell["ratio"]) == (True, pytest.approx(9))


def test_format_2_opens_whole():
    entries = list(Store(FORMAT_2).entries())
    assert len(entries) == len(list(FORMAT_2.glob("*/*.json"))) > 0
    for made, text, _ in entries:
        assert holds(made.model_dump(mode="json"), json.loads(text))
        assert made.experiment.key == made.key
    assert {c.scenario: c.verdict for c in cells_of(entry.record for entry in entries)} == {
        "graph-mode-threads": "affected",
        "models-in-loop": "affected",
        "recompile": "unaffected",
        "train.py": "inconclusive",
    }


def test_the_reference_is_whole_and_current(world):
    cells = world.json("report", "--results", paths.REFERENCE)
    assert len(cells) == 26 * 18
    assert not [c for c in cells if c["outdated"] or c["verdict"] == "error"]
    assert sum(c["verdict"] == "inconclusive" for c in cells) <= 0.05 * len(cells)
    (cell,) = world.json("report", "--reference", "py-function-leak", "--tf=2.9")
    assert (cell["verdict"], cell["difference"] > 50) == ("affected", True)


@pytest.mark.parametrize("pack", [False, True])
def test_merging_is_the_same_in_any_order_and_twice(tmp_path, pack):
    later = datetime(2027, 2, 1, tzinfo=UTC)
    sources = [
        store_of(tmp_path / "a", record("2.1.4"), record(key="same", suspect=3)),
        store_of(tmp_path / "b", record(key="same", suspect=9, created=later)),
        store_of(tmp_path / "c", record(key="same", error="lost", created=later.replace(month=3))),
    ]
    for number, order in enumerate(itertools.permutations(sources)):
        into = tmp_path / str(number)
        merge(order, Store(into), is_error, pack=pack)
        assert merge(order, Store(into), is_error, pack=pack) == (0, 2)
        assert sorted(round(cell.ratio) for cell in cells_of(Store(into).records())) == [1, 9]


def test_packing_loses_no_line_and_no_field(tmp_path):
    fields = json.loads(record(about={"claimed": {"on": "2.9"}}).model_dump_json())
    fields["workload"]["claimed"]["added"] = fields["rounds"][0]["suspect"]["added"] = 1
    later = fields | {"key": "later", "question": "one that is not known yet"}
    lines = [json.dumps(fields).encode(), json.dumps(later).encode(), b'{"format": 2, "cut sho']
    into, source = (
        store_of(tmp_path / "into", record("2.1.4")),
        store_of(tmp_path / "a", record("2.2.3")),
    )
    (into.folder / PACK).write_bytes(gzip.compress(b"\n".join(lines[:2])))
    (source.folder / PACK).write_bytes(gzip.compress(lines[2]))
    assert merge([source], into, is_error, pack=True) == (1, 3)
    assert set(lines) < set(lines_of(into.folder / PACK))


def test_a_newer_format_is_refused_before_anything_is_written(tmp_path):
    newer = store_of(tmp_path / "newer", record())
    newer.path_of(record()).write_text('{"format": 3, "all": "different"}')
    with pytest.raises(UsageError, match="format 3; upgrade"):
        merge([store_of(tmp_path / "a", record()), newer], Store(tmp_path / "into"), is_error)
    assert not (tmp_path / "into").exists()
