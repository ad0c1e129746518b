"""Asking a back end's machine about its processor, cores and cards."""

import csv
import re
from collections.abc import Callable

from tfmatrix.errors import UsageError
from tfmatrix.model.machine import Card, Gpu, Machine

# Shell commands, so that they also work in a base image that has no Python yet.
DESCRIBE = (
    "echo arch: $(uname -m); echo cores: $(env -u OMP_NUM_THREADS nproc); "
    "grep MemTotal /proc/meminfo; sed '/^$/q' /proc/cpuinfo"
)
# The CPUs that we may use, then each one's hyperthreads.
LIST_CORES = (
    "sed -n 's/^Cpus_allowed_list://p' /proc/self/status; "
    "cat /sys/devices/system/cpu/cpu*/topology/thread_siblings_list"
)
LIST_CARDS = (
    "nvidia-smi --query-gpu=index,uuid,name,compute_cap,memory.total,driver_version "
    "--format=csv,noheader,nounits"
)
EMULATORS = re.compile(r"QEMU TCG|VirtualApple")
# Only what selects TensorFlow's kernels. Other flags come and go with microcode and hypervisor.
KERNEL_FLAGS = re.compile(r"sse|ssse|avx|fma|f16c|amx|asimd|sve|bf16|i8mm")


def describe(shell: Callable[[str], str]) -> Machine:
    lines = (line.partition(":") for line in shell(DESCRIBE).splitlines())
    facts = {key.strip(): value.strip() for key, _, value in lines}
    arch = facts["arch"]
    flags = facts.get("flags", facts.get("Features", "")).split()
    cpu = facts.get("model name") or f"Arm {facts.get('CPU implementer')}/{facts.get('CPU part')}"
    if arch not in ("x86_64", "aarch64"):
        raise UsageError(f"TensorFlow has no wheels for {arch}; use an x86-64 Docker engine")
    if EMULATORS.search(f"{cpu} {facts.get('vendor_id')}") or (arch == "x86_64") != (
        "flags" in facts
    ):
        raise UsageError("this CPU is emulated, so its timings mean nothing; use a real one")
    if arch == "x86_64" and "avx" not in flags:
        raise UsageError("TensorFlow's wheels need a CPU with AVX, and this one has none")
    if "cpu family" in facts:  # clouds give one name to several generations
        cpu += f" (family {facts['cpu family']}, model {facts.get('model')})"
    return Machine(
        arch=arch,
        cpu=cpu,
        flags=tuple(sorted(filter(KERNEL_FLAGS.match, flags))),
        cores=int(facts["cores"]),
        memory_gb=round(int(facts["MemTotal"].split()[0]) / 2**20),
    )


def core_sets(listing: str, jobs: int) -> list[tuple[int, ...]]:
    """Equal sets of CPUs. Two hyperthreads of one core slow each other, so they stay together."""
    allowed, *siblings = map(_cpus, listing.split())
    cores = sorted({tuple(sorted(threads & allowed)) for threads in siblings} - {()})
    cores = [core for core in cores if len(core) == max(map(len, cores))]
    each = len(cores) // jobs
    if not each:
        raise UsageError(f"--jobs {jobs} needs a core for each job, and there are {len(cores)}")
    return [sum(cores[job * each : (job + 1) * each], ()) for job in range(jobs)]


def _cpus(text: str) -> set[int]:
    spans = (span.split("-") for span in text.split(","))
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def parse_cards(listing: str) -> list[Card]:
    rows = csv.reader(listing.strip().splitlines(), skipinitialspace=True)
    return [
        Card(
            index=int(index),
            uuid=uuid,
            gpu=Gpu(
                name=name,
                capability=float(capability),
                memory_mb=int(memory) if memory.isdigit() else None,
                driver=driver,
            ),
        )
        for index, uuid, name, capability, memory, driver in (row for row in rows if len(row) == 6)
    ]
