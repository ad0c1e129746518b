"""A target: a release, and how its environment differs from that of its release day."""

from dataclasses import dataclass

from packaging.version import Version

from tfmatrix import privacy
from tfmatrix.errors import UsageError
from tfmatrix.model.states import Device, Origin
from tfmatrix.releases.catalogue import Release, Wheels
from tfmatrix.releases.locks import Lock

FIRST_KERAS_3 = Version("2.16.0.dev0")


@dataclass(frozen=True)
class Target:
    release: Release
    arch: str
    device: Device
    python: str | None = None
    packages: tuple[str, ...] = ()  # requirements that the user asked for; they show in the label
    variables: tuple[tuple[str, str], ...] = ()
    legacy_keras: bool = False
    origin: Origin = Origin.RELEASE_DAY
    named: str = ""  # with another origin, what stands for `packages` in the label
    lock: Lock | None = None  # a ready-made environment, such as a mix of two others

    def __str__(self) -> str:
        return f"{self.release} {self.label}".strip()

    @property
    def wheels(self) -> Wheels:
        wheels = self.release.wheels(self.arch, self.device)
        if wheels is None:
            raise UsageError(
                f"TensorFlow {self.release} has no {self.device.upper()} wheel "
                f"for Linux {self.arch}"
            )
        if self.python and self.python not in wheels.pythons:
            raise UsageError(
                f"TensorFlow {self.release} has no wheel for Python {self.python}; "
                f"it has {', '.join(wheels.pythons)}"
            )
        return wheels

    @property
    def python_version(self) -> str:
        return self.python or self.wheels.default_python

    @property
    def swaps_keras(self) -> bool:
        return self.legacy_keras and self.release.version >= FIRST_KERAS_3

    @property
    def environment_variables(self) -> dict[str, str]:
        return dict(self.variables) | ({"TF_USE_LEGACY_KERAS": "1"} if self.swaps_keras else {})

    @property
    def label(self) -> str:
        """What sets this column apart from the plain release. Safe to publish."""
        parts = [self.named] if self.named else list(self.packages)
        parts += [f"py{self.python}"] if self.python else []
        parts += ["legacy-keras"] if self.swaps_keras else []
        return " ".join([*parts, *self._settings])

    @property
    def options(self) -> list[str]:
        """The same, as it is typed."""
        words = [] if self.named else [f"--with={package}" for package in self.packages]
        words += [f"--python={self.python}"] if self.python and not self.named else []
        words += ["--legacy-keras"] if self.legacy_keras else []
        return words + [f"--env={setting}" for setting in self._settings]

    @property
    def _settings(self) -> list[str]:
        return [privacy.shown_variable(name, value) for name, value in self.variables]
