"""Builds plugins of one feature each, from small_plugin.c."""

import json
import subprocess
from pathlib import Path

SOURCE = Path(__file__).with_name("small_plugin.c")
INCLUDE = SOURCE.parents[2] / "sdk/include"


def build_plugin(path, feature="small.version", version="1.0", kind="step", fault="", **manifest):
    """As a step, it gives its version as the result `version`."""
    interface = f"gearshift.{kind}/1"
    offer = {"name": feature, "version": version, "interface": interface}
    if kind == "step":
        offer["results"] = [{"name": "version", "help": "Its own"}]
    flags = manifest.pop("flags", ())
    manifest = {"name": path.stem, "version": "1.0.0", "abi": 1, "features": [offer], **manifest}
    macros = {
        "MANIFEST": json.dumps(manifest),
        "FEATURE": feature,
        "INTERFACE": interface,
        "VERSION": version,
        "FAULT": fault,
    }
    return compile_plugin(SOURCE, macros, path, flags)


def compile_plugin(source, macros, path, flags=()):
    definitions = [f"-D{name}={json.dumps(value)}" for name, value in macros.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-I", INCLUDE, *definitions, *flags, source, "-o", path]
    subprocess.run(command, check=True)
    return path


def write_pipeline(path, uses, **keys):
    path.write_text(json.dumps({"version": 1, **keys, "steps": [{"id": "it", "uses": uses}]}))
    return path
