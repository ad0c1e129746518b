import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from tfmatrix import paths
from tfmatrix.errors import UsageError
from tfmatrix.model.machine import Gpu
from tfmatrix.model.states import Device
from tfmatrix.releases import catalogue, cuda, spec
from tfmatrix.releases.locks import Lock, committed_path
from tfmatrix.releases.targets import Target

KNOWN = catalogue.snapshot()
MINORS = spec.last_patches(KNOWN)


def named(text, known=KNOWN):
    return [str(release) for release in spec.select(text, known)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2.1", ["2.1.4"]),
        ("2.10", ["2.10.1"]),
        ("2.9.1, 1.15", ["1.15.5", "2.9.1"]),
        ("1.15..2.1", ["1.15.5", "2.0.4", "2.1.4"]),
        ("2.8.0..2.9.0", ["2.8.0", "2.8.4", "2.9.0"]),
        ("2.16.0rc0", ["2.16.0rc0"]),
    ],
)
def test_specs(text, expected):
    assert named(text) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [("2.16.0", "nearest is 2.16.1"), ("2.9..2.4", "backward"), ("1.12", "too old"), ("", "not a")],
)
def test_bad_specs(text, said):
    with pytest.raises(UsageError, match=said):
        named(text)


@given(st.text("0123456789.,lr c", max_size=12))
def test_any_spec_is_sorted_or_refused(text):
    try:
        versions = named(text)
    except UsageError:
        return
    assert versions == sorted(set(versions), key=Version) != []


def test_a_new_release_needs_no_code():
    tomorrow = catalogue.releases_of({"3.0.0": {"tensorflow x86_64": "2030-01-01 3.14 3.15"}})
    (latest,) = spec.select("latest", KNOWN + tomorrow)
    assert Target(latest, "x86_64", Device.CPU).python_version == "3.14"


def test_a_missing_wheel_is_named():
    with pytest.raises(UsageError, match="no CPU wheel for Linux aarch64"):
        _ = Target(MINORS[0], "aarch64", Device.CPU).wheels


@pytest.mark.parametrize("device", Device)
def test_every_minor_has_a_hashed_lock(device):
    assert len(MINORS) >= 26
    for release in MINORS:
        lock = Lock.read(committed_path(release.minor, device))
        assert lock.packages[release.wheels("x86_64", device).package] == str(release)
        assert all(pin.hashes for pin in lock.pins)


def test_locks_hold_no_address():
    files = [*(paths.IMAGES / "locks").iterdir(), *(paths.IMAGES / "runtimes").iterdir()]
    assert not [path for path in files if re.search("://", path.read_text())]


@pytest.mark.parametrize(
    ("version", "capability", "driver", "runs"),
    [("2.3", 8.0, "550.1", False), ("2.3", 7.5, "550.1", True), ("2.4", 9.0, "550.1", True),
     ("2.16", 8.0, "470.1", False), ("2.16", 3.7, "550.1", False)],
)  # fmt: skip
def test_which_cards_a_release_drives(version, capability, driver, runs):
    gpu = Gpu(name="card", capability=capability, memory_mb=1, driver=driver)
    assert (cuda.cannot_drive(Version(version), gpu) is None) is runs
