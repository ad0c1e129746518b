import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from helpers import SLOW
from tfmatrix.backends import machine
from tfmatrix.backends.local import LocalBackend
from tfmatrix.errors import UsageError


def test_jobs_get_disjoint_cores_and_record_their_share(user):
    try:
        shares = machine.core_sets(LocalBackend().shell(machine.LIST_CORES), 2)
    except UsageError as reason:
        pytest.skip(str(reason))
    log = user.folder.parent / "cores"
    user.scenario(
        "s", f"print(sorted(os.sched_getaffinity(0)), file=open('{log}', 'a', 1))\n{SLOW}"
    )
    cells = user.json("matrix", "s.py", "--tf=1.14,1.15", "--jobs=2", "--no-isolation")
    assert set(log.read_text().splitlines()) == {str(sorted(share)) for share in shares}
    assert [(c["verdict"], c["machine"]["share"]) for c in cells] == [
        ("affected", len(shares[0]))
    ] * 2


@pytest.mark.slow
def test_shards_merge_into_the_whole(user):
    for shard in "123":
        options = [f"--shard={shard}/3", f"--results={shard}", "--tf=1.14,1.15"]
        assert len(user.json("matrix", user.scenario("s", SLOW), *options)) == (shard != "3")
    user.run("merge", "2", "1")
    assert [cell["tensorflow"] for cell in user.json("report")] == ["1.14.0", "1.15.5"]


@pytest.mark.slow
def test_a_lost_dask_workers_cell_runs_again(user):
    user.run("build", "--tf=1.15")
    found, log = user.folder.parent / "scheduler.json", user.folder.parent / "started"
    with contextlib.ExitStack() as stack:

        def start(kind, *options):
            common = ["--host=127.0.0.1", "--no-dashboard", f"--scheduler-file={found}"]
            command = [sys.executable, "-m", "dask", kind, *common, *options]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process.pid

        start("scheduler", "--port=0", "--dashboard-address=127.0.0.1:0")
        address = json.loads(user.wait_for(lambda: found.exists() and found.read_text()))["address"]
        workers = {start("worker", "--no-nanny", "--nthreads=2") for _ in range(2)}
        body = f"print(os.getppid(), file=open('{log}', 'a', 1))\n{SLOW}"
        command = [
            "matrix",
            *(user.scenario(n, body) for n in "abcd"),
            "--tf=1.15",
            "--no-isolation",  # so that the samples can tell the test where they run
            f"--scheduler={address}",
        ]
        with user.start(*command, "--json") as host:
            user.wait_for(lambda: log.exists() and len(set(log.read_text().split())) == 2)
            busy = psutil.Process(int(log.read_text().split()[-1]))
            assert busy.ppid() in workers
            os.kill(busy.ppid(), 9)
            out, err = host.communicate(timeout=200)
        assert host.returncode == 0, err
        assert [cell["verdict"] for cell in json.loads(out)] == ["affected"] * 4
        user.wait_until_gone([busy])
        user.run(*command)
        assert "reusing 4 stored cells" in user.err
        user.write(".env", "PASSWORD=plum-tree-cobalt")
        user.write(
            "s.py", "import os, sys\nraise ValueError(os.listdir(), sys.argv, os.environ['A'])"
        )
        secrets = ["--env=A=otter-anvil", "--", "--key", "walrus-mango"]
        (cell,) = user.json("matrix", "s.py", *command[-3::2], *secrets, status=1)
        assert ("s.py" in cell["reason"], ".env" in cell["reason"]) == (True, False)
        stored = "".join(map(Path.read_text, user.results.rglob("*.json")))
        assert not [word for word in ("otter", "walrus") if word in stored + user.out]
