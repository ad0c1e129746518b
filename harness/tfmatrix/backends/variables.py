"""The whole environment of a worker. Nothing of the user's own leaks in to change a timing."""

import os

from tfmatrix.backends.backend import Launch

PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
PTX_CACHE_BYTES = 4 * 2**30  # the driver's maximum; its default is too small for TensorFlow


def for_worker(launch: Launch, home: str, ptx_cache: str) -> dict[str, str]:
    variables = {
        "HOME": f"{home}/home",
        "TMPDIR": f"{home}/home",
        "LANG": "C.UTF-8",
        "PYTHONPATH": f"{home}/code",
        "PYTHONUNBUFFERED": "1",
        "PYTHONNOUSERSITE": "1",
        "MPLBACKEND": "Agg",
        "CUDA_VISIBLE_DEVICES": launch.setting.card or "-1",
    }
    if launch.setting.card:
        variables |= {
            "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # or NVML would see the whole card in use
            "CUDA_CACHE_PATH": ptx_cache,
            "CUDA_CACHE_MAXSIZE": str(PTX_CACHE_BYTES),
        }
    if launch.network:
        variables |= {name: os.environ[name] for name in PROXIES if name in os.environ}
    if "ca-bundle" in launch.files:
        variables |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), f"{home}/ca-bundle")
    path = filter(None, (variables["PYTHONPATH"], launch.variables.get("PYTHONPATH")))
    return variables | dict(launch.variables) | {"PYTHONPATH": ":".join(path)}
