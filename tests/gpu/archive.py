"""Writes the archive of `./dev gpu-check`: the programs, their libraries, cases and a script."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import small_checkpoints as small

from tests.gpu.case import families
from tests.gpu.models import MODELS, SmallCheckpoint
from tests.gpu.shapes import SHAPES, bytes_per_token

NAME = "gearshift-gpu-check"
# The machine's own drivers need the machine's own of these.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|gearshift)\.so")
UNUSED_PLUGINS = {"distributed.so"}  # It would need MPI.
ALL_PASSED = r"passed, 0 failed, 0 unsupported"
CASES_IN_A_PROCESS = 8
MAX_CASE_BYTES = 2**20  # Larger ones are left to pytest, on a machine that has the checkout.
# One for each kind of step: dense, with experts, and with latent attention.
STEPPED = [
    ("llama", "stored"),
    ("qwen3_moe", "q4"),
    ("gpt_oss", "stored"),
    ("deepseek_v3", "stored"),
]


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def add_programs(build, top):
    plugins = [p for p in build.glob("lib/gearshift/*.so") if p.name not in UNUSED_PLUGINS]
    programs = [build / "bin/gearshift", *build.glob("lib/libgearshift.so.?"), *plugins]
    (top / "libraries/opencl").mkdir(parents=True)
    for program in programs:
        copy = top / program.relative_to(build)
        copy.parent.mkdir(parents=True, exist_ok=True)
        output_of("strip", "--strip-unneeded", "-o", copy, program)
        for name, path in re.findall(r"(\S+) => (/\S+)", output_of("ldd", program)):
            if not SYSTEM_LIBRARIES.match(name):
                shutil.copy(path, top / "libraries" / name)
    for path in re.findall(r"libOpenCL.so.1 .*=> (\S+)", output_of("/sbin/ldconfig", "-p"))[:1]:
        shutil.copy(path, top / "libraries/opencl")


def write_lines(path, lines):
    path.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))


def kernel_checks(top):
    """Starting a driver takes longer than a case does, so cases that can share a process do."""
    for family, cases in families().items():
        groups = defaultdict(list)
        for case in cases:
            written = case.write(top / "kernels" / family)
            if sum(path.stat().st_size for path in written.rglob("*")) > MAX_CASE_BYTES:
                shutil.rmtree(written)
                continue
            folder = written.relative_to(top)
            alone = case.name if case.fails else None
            groups[case.is_large, case.rtol, case.atol, bool(case.on_cpu), alone].append(
                (case, folder)
            )
        for group in groups.values():
            for first in range(0, len(group), CASES_IN_A_PROCESS):
                chosen, folders = zip(*group[first : first + CASES_IN_A_PROCESS], strict=True)
                case = chosen[0]
                name = f"{family}-{case.name}{'-large' if case.is_large else ''}"
                verdict = (case.fails or ALL_PASSED, "allowed" if case.on_cpu else "none")
                yield name, *verdict, "--rtol", case.rtol, "--atol", case.atol, *folders


def model_checks(top):
    for model in MODELS:
        words = []
        for name, value in model.write(top / "models" / str(model)).items():
            for each in value if isinstance(value, list) else [value]:
                words += [f"--{name}", f"models/{each}" if name == "model" else each]
        yield model, ALL_PASSED, "none", f"models/{model}", *words


def step_checks():
    for architecture, weights in STEPPED:
        name = SmallCheckpoint(architecture, weights)
        yield name, f"models/{name}/checkpoint", "--weights", weights, "--kv-bytes", "8MiB"


def write_archive(build, path):
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch, NAME)
        shutil.copytree(Path(__file__).with_name("check"), top)
        add_programs(build, top)
        write_lines(top / "kernels.tsv", kernel_checks(top))
        write_lines(top / "models.tsv", model_checks(top))
        write_lines(top / "steps.tsv", step_checks())
        for name, config in SHAPES.items():
            small.write_json(top / "shapes" / name / "config.json", config)
            (top / "shapes" / name / "bytes_per_token").write_text(
                json.dumps(bytes_per_token(config))
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        # The small models share many tensors, which only a long dictionary finds again.
        packer = "--use-compress-program=xz --lzma2=preset=1,dict=64MiB"
        owner = ("--owner=0", "--group=0")
        output_of("tar", "-cf", path, packer, "--sort=name", *owner, "-C", scratch, NAME)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./dev gpu-check", description=__doc__)
    parser.add_argument("archive", nargs="?", type=Path, default=Path(f"dist/{NAME}.tar.xz"))
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.build / "python"))
    write_archive(arguments.build.resolve(), arguments.archive.resolve())
    print(f"{arguments.archive}: {arguments.archive.stat().st_size / 1e6:.0f} MB. Beside a GPU:")
    print(f"  tar xf {arguments.archive.name} && {NAME}/check")
