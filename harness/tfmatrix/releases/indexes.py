"""The user's package indexes and CA bundle, from uv's settings or else pip's."""

import ast
import functools
import os
import subprocess
import sys
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

import uv
from pypi_simple import PYPI_SIMPLE_ENDPOINT

from tfmatrix import paths, privacy
from tfmatrix.errors import Failure, UsageError
from tfmatrix.interrupts import tied_to_us

# Of uv's variables, only those that say where packages are and how to reach them are passed on.
# Others, such as UV_CONSTRAINT or UV_PYTHON, would change what an environment holds.
_UV_KEPT = (
    "UV_INDEX", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_HTTP_",
    "UV_KEYRING_PROVIDER", "UV_INSECURE_HOST", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_OFFLINE",
    "UV_CONFIG_FILE", "UV_NO_CONFIG", "UV_CREDENTIALS_DIR",
)  # fmt: skip


@dataclass(frozen=True)
class Indexes:
    urls: tuple[str, ...]  # the default index first
    ca_bundle: str | None
    uv_variables: Mapping[str, str]


@functools.cache
def settings() -> Indexes:
    pip = _pip_settings()
    variables = {name: value for name, value in os.environ.items() if name.startswith(_UV_KEPT)}
    default, extra = _uv_indexes()
    if not default and not extra:
        default, extra = pip.get("index-url"), pip.get("extra-index-url", "").split()
        translated = {
            "UV_DEFAULT_INDEX": default or "",
            "UV_EXTRA_INDEX_URL": " ".join(map(_as_url, extra)),
            "UV_FIND_LINKS": ",".join(filter(_exists, pip.get("find-links", "").split())),
            "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
            "UV_INDEX_STRATEGY": "unsafe-best-match",  # how pip treats several indexes
        }
        variables = {name: value for name, value in translated.items() if value} | variables
    bundles = (pip.get("cert"), *map(os.environ.get, ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")))
    ca_bundle = next(filter(None, bundles), None)
    if ca_bundle:
        if not Path(ca_bundle).exists():
            raise UsageError(f"the CA bundle in your settings does not exist: {ca_bundle}")
        os.environ["SSL_CERT_FILE"] = ca_bundle  # where both uv and rattler look
    for url in filter(None, (default, *extra)):
        privacy.hide_credential(unquote(urlsplit(url).password or ""))
        privacy.hide_credential(
            privacy.without_credentials(url).rstrip("/"), "<index>"
        )  # tokens in paths
    for name, value in variables.items():
        if name.endswith("_PASSWORD"):
            privacy.hide_credential(value)
    return Indexes((default or PYPI_SIMPLE_ENDPOINT, *extra), ca_bundle, variables)


def _as_url(location: str) -> str:
    return location if "://" in location else Path(location).absolute().as_uri()


def _exists(location: str) -> bool:
    """pip passes over a folder that is not there; uv would stop."""
    return "://" in location or Path(location).exists()


def _pip_settings() -> dict[str, str]:
    listing = subprocess.run(
        [sys.executable, "-I", "-m", "pip", "config", "list"], capture_output=True, text=True
    )
    if listing.returncode:
        raise UsageError("pip cannot read its configuration: run `pip config list` to see why")
    found = dict(line.split("=", 1) for line in listing.stdout.splitlines() if "=" in line)
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")  # the last one wins
        for key, value in found.items()
        if key.startswith(section)
    }


def _uv_indexes() -> tuple[str | None, list[str]]:
    env = os.environ
    default = env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL")
    extra = f"{env.get('UV_INDEX', '')} {env.get('UV_EXTRA_INDEX_URL', '')}".split()
    for path in filter(Path.is_file, _uv_config_files()):
        try:
            config = tomllib.loads(path.read_text(encoding="utf-8"))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{path}: {error}") from error
        for table in (config.get("pip", {}), config):
            default = default or table.get("index-url")
            extra += table.get("extra-index-url", [])
            for index in table.get("index", []):
                entry = f"{index['name']}={index['url']}" if "name" in index else index["url"]
                if index.get("default"):
                    default = default or entry
                else:
                    extra.append(entry)
    return default and _with_login(default), [_with_login(entry) for entry in extra]


def _uv_config_files() -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return [] if os.environ.get("UV_NO_CONFIG") else [home / "uv/uv.toml", Path("/etc/uv/uv.toml")]


def _with_login(entry: str) -> str:
    """uv names an index as NAME=URL, and takes its login from variables of that name."""
    name, _, url = entry.partition("=")
    if "/" in name or not url:
        return entry
    prefix = "UV_INDEX_" + name.upper().replace("-", "_")
    user, password = (os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    return url.replace("://", f"://{user}:{password}@", 1) if user or password else url


def run_uv(arguments: Sequence[str | Path], *, cwd: Path, doing: str) -> str:
    chosen = settings().uv_variables
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("UV_", "PYTHON"))
    }
    env |= chosen
    env |= {"UV_CACHE_DIR": str(paths.cache() / "uv"), "UV_PYTHON_DOWNLOADS": "never"}
    # Old wrapt is source-only, and would differ between machines with and without a compiler.
    env |= {"WRAPT_EXTENSIONS": "false", "WRAPT_INSTALL_EXTENSIONS": "false"}
    done = subprocess.run(
        [uv.find_uv_bin(), *arguments, "--color=never"],
        cwd=cwd, env=env, capture_output=True, text=True, errors="replace",
        preexec_fn=tied_to_us(),
    )  # fmt: skip
    if done.returncode:
        log = privacy.without_credentials(done.stderr)
        raise Failure(f"{doing} failed: {_gist(log)}", log)
    return done.stdout


def _gist(log: str) -> str:
    start = max(log.rfind("error:"), log.rfind("\N{MULTIPLICATION SIGN}"), 0)
    return " ".join(log[start:].split())[:400]
