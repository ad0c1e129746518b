"""A lock: everything that an environment holds, pinned and hashed."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tfmatrix import paths
from tfmatrix.model.digests import digest
from tfmatrix.model.states import Device
from tfmatrix.releases import conda, cuda, interpreter

COMMITTED = paths.IMAGES / "locks"
_HEADER = ("tensorflow", "python", "arch", "device", "as_of", "extras")


@dataclass(frozen=True, order=True)
class Pin:
    name: str
    version: str
    hashes: tuple[str, ...]

    def __str__(self) -> str:
        hashes = (f"--hash=sha256:{value}" for value in self.hashes)
        return " ".join([f"{self.name}=={self.version}", *hashes])

    @classmethod
    def parse(cls, line: str) -> "Pin":
        requirement, *hashes = line.split(" --hash=sha256:")
        name, version = requirement.split("==")
        return cls(name, version, tuple(hashes))


@dataclass(frozen=True)
class Lock:
    tensorflow: str
    python: str
    arch: str
    device: Device
    as_of: str
    pins: tuple[Pin, ...]
    extras: str = ""  # what was asked for besides TensorFlow

    def __str__(self) -> str:
        """A requirements file that pip can install too."""
        header = (f"# {key}: {getattr(self, key)}" for key in _HEADER if getattr(self, key))
        return "\n".join([*header, *map(str, self.pins)]) + "\n"

    @classmethod
    def read(cls, path: Path) -> "Lock":
        lines = path.read_text().splitlines()
        header = dict(line[2:].split(": ", 1) for line in lines if line.startswith("# "))
        pins = tuple(Pin.parse(line) for line in lines if not line.startswith("#"))
        return cls(device=Device(header.pop("device")), pins=pins, **header)

    @property
    def packages(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}

    @property
    def cuda_pins(self) -> list[Pin]:
        """NVIDIA's wheels, but for those whose version differs within a CUDA generation."""
        shared = re.compile(r"nvidia-(?!nccl|nvshmem|cuda-cccl)")
        return [pin for pin in self.pins if self.device is Device.GPU and shared.match(pin.name)]

    @property
    def site_pins(self) -> list[Pin]:
        return [pin for pin in self.pins if pin not in self.cuda_pins]

    @property
    def cuda_toolkit(self) -> str:
        """The conda-forge pins of the CUDA generations that predate NVIDIA's wheels."""
        specs = (
            cuda.generation_of(Version(self.tensorflow)).conda if self.device is Device.GPU else []
        )
        return conda.pinned(specs, conda.SUBDIRS[self.arch]) if specs else ""

    @property
    def cuda_digest(self) -> str:
        return digest(self.cuda_toolkit, [str(pin) for pin in self.cuda_pins])

    @functools.cached_property
    def digest(self) -> str:
        python = interpreter.pins(self.python, self.arch)
        return digest([str(pin) for pin in self.pins], python, self.cuda_toolkit, self.device)


def committed_path(minor: tuple[int, int], device: Device) -> Path:
    return COMMITTED / f"{minor[0]}.{minor[1]}-{device}.txt"


@functools.cache
def base(tensorflow: str, python: str | None, arch: str, device: Device) -> str | None:
    """The digest of the committed packages from which such an environment starts, if any."""
    version = Version(tensorflow)
    path = committed_path((version.major, version.minor), device)
    lock = Lock.read(path) if path.exists() else None
    fits = lock and (lock.tensorflow, lock.python, lock.arch) == (tensorflow, python, arch)
    return digest(lock.packages) if lock and fits else None
