"""Reaching a Docker engine, and finding the base image on it."""

import contextlib
import os
import socket
from collections.abc import Iterator
from typing import Any

import docker
import docker.errors
from docker.constants import DEFAULT_DOCKER_API_VERSION
from docker.types import DeviceRequest

from tfmatrix.errors import Failure

DEFAULT_BASE = "debian:bookworm-slim"
LABEL = "tfmatrix"
ANSWER_WITHIN = 10  # seconds, for the first contact
WORK_WITHIN = 1800


@contextlib.contextmanager
def doing(what: str) -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        raise Failure(f"{what}: {' '.join(str(error.explanation).split())}") from error
    except (docker.errors.DockerException, OSError) as error:
        raise Failure(f"{what}: the Docker engine does not answer", str(error)) from error


def connect() -> docker.APIClient:
    over_ssh = os.environ.get("DOCKER_HOST", "").startswith("ssh://")
    try:
        if not over_ssh:
            _knock()
        # The ssh command knows the user's agents, jump hosts and known hosts.
        api = docker.from_env(timeout=ANSWER_WITHIN, use_ssh_client=over_ssh).api
    except (docker.errors.DockerException, OSError) as error:
        raise Failure("no Docker engine answers", str(error)) from error
    api.timeout = WORK_WITHIN
    return api


def socket_of(api: docker.APIClient) -> str | None:
    """The engine's Unix socket. One that is reached in any other way may be on another machine."""
    return getattr(api.get_adapter(api.base_url), "socket_path", None)


def _knock() -> None:
    """docker-py leaves a Unix socket open if it cannot connect it, so try with one of our own."""
    with contextlib.closing(docker.from_env(version=DEFAULT_DOCKER_API_VERSION).api) as silent:
        if path := socket_of(silent):
            with socket.socket(socket.AF_UNIX) as door:
                door.settimeout(ANSWER_WITHIN)
                door.connect(path)


def base_image(api: docker.APIClient) -> str:
    """The image's id, which unlike its name changes when its content does."""
    name = os.environ.get("TFMATRIX_BASE_IMAGE") or DEFAULT_BASE
    with doing(f"the base image {name} cannot be had"):
        try:
            image = api.inspect_image(name)
        except docker.errors.ImageNotFound:
            api.pull(name, tag=None if ":" in name.rpartition("/")[2] else "latest")
            image = api.inspect_image(name)
        engine = api.version()
    if (image["Os"], image["Architecture"]) != ("linux", engine["Arch"]):
        raise Failure(f"{name} would be emulated on this engine, and emulation is never timed")
    return str(image["Id"])


def gpu_request(version: dict[str, Any], info: dict[str, Any], uuid: str | None) -> DeviceRequest:
    """Podman silently ignores any request that is not CDI; older Dockers know no CDI."""
    podman = any("Podman" in part["Name"] for part in version.get("Components", []))
    discovered = (device.get("ID", "") for device in info.get("DiscoveredDevices") or [])
    if podman or any(name.startswith("nvidia.com/gpu") for name in discovered):
        # Older CDI specifications do not name cards by UUID; CUDA_VISIBLE_DEVICES picks one.
        return DeviceRequest(driver="cdi", device_ids=["nvidia.com/gpu=all"])
    capabilities = [["gpu", "compute", "utility"]]
    if uuid:
        return DeviceRequest(device_ids=[uuid], capabilities=capabilities)
    return DeviceRequest(count=-1, capabilities=capabilities)
