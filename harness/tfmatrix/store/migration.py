"""From format 1 to format 2. Every sample is kept, and so is any field that is not known here.

Format 1 kept a user's arguments and variables in the clear. They become gaps, as in a new record.
"""

import re
import shlex
from typing import Any

from tfmatrix import privacy
from tfmatrix.model.digests import digest

Fields = dict[str, Any]

# Format 1's digest of a scenario took in its thresholds and titles. These are the digests of the
# packaged scenarios of that time, and what the same files give now.
SAME_CODE = {
    "cd0ad84131d7ae17": "949504ce503ed11d",  # custom-loop-rebuild
    "d26fd81fd1b070e5": "6dd526644fc7305e",  # fit-generator-eager
    "216a94125410c391": "6bea5466b3adb5df",  # graph-mode-callback
    "8151d4ae61c0f022": "70da40e0ed5b852e",  # graph-mode-no-cudnn
    "c7aeb513265077c3": "3d73c94e313f82a4",  # graph-mode-threads
    "cf37ac70656378fb": "09b7e99c632d567c",  # keras-vs-session
    "362220e13928588d": "3302838a1377af14",  # models-in-loop
    "d814a762c24934bb": "cb4cc4f48ba0e67f",  # recompile
    "fa3c03acaf473f48": "a2426753ee90462e",  # validation-overhead
    "787d43290e2ca9e4": "b5130885ad5df6de",  # eager-call-peak-memory
    "d30d0dde1ddc1420": "3d6b92adae29b8e5",  # fit-epoch-overhead
    "8b6e85c50ea37b9a": "154ebc9aee7945e4",  # function-call-leak
    "57cb0e80c69ddef6": "0e7059cbaa0a0d43",  # predict-in-loop
    "efb8891ce85c6e0a": "7f72a41293ec9f16",  # predict-leak
    "91f8e40e354bf036": "c99cc6235b7dc6f7",  # predict-retrace
    "98d59a8450eae218": "a936bb6f699015ad",  # py-function-leak
    "6481ebfe1fdccbc9": "58e29fd42f8360e2",  # saved-model-load
    "711be836e9898b45": "167c36a5bb3bfad3",  # variable-leak
}
MOVED = ("purpose", "workload_digest", "method", "backend", "device", "machine", "environment")
INVOCATION = ("--control", "--metric", "--data")  # each takes the next word


def from_format_1(old: Fields) -> Fields:
    workload, rounds = old["workload"], old.get("rounds", [])
    is_script = workload.get("kind") == "script"
    words = shlex.split(old.get("command", ""))
    split = words.index("--") if "--" in words else len(words)
    ours, arguments = words[:split], privacy.shown_arguments(words[split + 1 :])
    settings = {
        word[6:]: privacy.shown_variable(*word[6:].split("=", 1))
        for word in ours
        if word.startswith("--env=")
    }
    sides = [old["environment"], *([old["baseline"]] if old.get("baseline") else [])]
    packaged = old["workload_digest"] in SAME_CODE
    environment, *baseline = (_environment(side, settings, packaged) for side in sides)
    names = [
        "suspect",
        "control",
        *workload.get("workarounds", {}),
        *workload.get("comparisons", {}),
    ]
    variants = {name: {"runs": name, "environment": environment} for name in names}
    if baseline:  # the baseline's own cell was compared with nothing
        control = {"control": {"runs": "suspect", "environment": baseline[0]}}
        variants = {"suspect": variants["suspect"]} | (control if sides[0] != sides[1] else {})
    timeout = next((float(word[10:]) for word in ours if word.startswith("--timeout=")), None)
    options = [
        word
        for before, word in zip(["", *ours], ours, strict=False)
        if before in INVOCATION or word in (*INVOCATION, "--network")
    ]
    command = [f"--env={settings[w[6:]]}" if w.startswith("--env=") else w for w in ours]
    name = ours[2] if ours else workload["id"]
    in_lockstep = not is_script and not old.get("change")
    return {key: value for key, value in old.items() if key not in (*MOVED, "baseline")} | {
        "format": 2,
        "experiment": {
            "invocation": {"name": name, "options": options, "arguments": arguments},
            "code": SAME_CODE.get(old["workload_digest"], old["workload_digest"]),
            "method": None,
            "variants": variants,
            "timeout": timeout,
            "system": None,
            "purpose": old.get("purpose", "matrix"),
            **{key: old[key] for key in ("device", "backend", "machine")},
        },
        "question": "change" if old.get("change") else "cell",
        "rule": "single-look",
        "command": shlex.join([*command, *["--"] * bool(arguments), *arguments]),
        "packages": {side["lock"]: side.get("packages", {}) for side in sides if side.get("lock")},
        "rounds": [
            {name: _sample(sample, workload, in_lockstep) for name, sample in taken.items()}
            for taken in rounds
        ],
        **({"error": privacy.scrub(old["error"])} if old.get("error") else {}),
    }


def _environment(old: Fields, settings: dict[str, str], packaged: bool) -> Fields:
    label = old.get("label", "")
    for setting, shown in settings.items():
        label = label.replace(setting, shown)
    return {
        "version": old["tensorflow"],
        "label": label,
        "python": old.get("python"),
        "lock": old.get("lock"),
        "base": digest(old["packages"]) if packaged and not label and "packages" in old else None,
    }


def _sample(old: Fields, workload: Fields, in_lockstep: bool) -> Fields:
    new = old | {"lockstep": True} if in_lockstep and len(old.get("times", [])) > 1 else dict(old)
    if old.get("failure"):
        patterns = (symptom.get("failure") for symptom in workload.get("symptoms", []))
        new["declared"] = any(re.search(p, old["failure"]) for p in filter(None, patterns))
        new["failure"] = privacy.scrub(old["failure"])
    if old.get("seen"):
        new["seen"] = list(map(privacy.scrub, old["seen"]))
    return new
