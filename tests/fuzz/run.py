"""Runs the fuzz targets; `./dev fuzz` builds them and calls this."""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import architecture_seeds
import chat_seeds
import checkpoint_seeds
import onnx_seeds
import seeds
import tokenizer_seeds

HERE = Path(__file__).resolve().parent
RELEASE = Path(os.environ.get("GEARSHIFT_BUILD", seeds.ROOT / "build"))
FUZZ = seeds.ROOT / "build/fuzz"


@dataclass
class Target:
    program: str
    seeds: Callable
    sources: str  # Their short strings make the dictionary.
    runs: int  # When no time is given.
    max_bytes: int = 8192


TARGETS = {
    "onnx": Target("onnx", onnx_seeds.models, "plugins/lowering/operators/*", 3000, 65536),
    "cache": Target("cache", seeds.cache_edits, "plugins/lowering/cache/*", 2000, 40),
    "checkpoint": Target(
        "checkpoint", checkpoint_seeds.checkpoints, "plugins/checkpoint/files/*", 3000
    ),
    "pt": Target("load", seeds.torch_files, "plugins/hotspot/arrays/*", 2000),
    "safetensors": Target("load", seeds.safetensors, "plugins/hotspot/tensors/*", 2000),
    "csv": Target("load", seeds.tables, "plugins/hotspot/dumps/*", 2000),
    "trace": Target("load", seeds.traces, "plugins/hotspot/traces/*", 1000, 16384),
    "manifest": Target("manifest", seeds.plugins, "framework/[rs]*/*", 5000),
    "pipeline": Target("pipeline", seeds.pipelines, "framework/pipeline/*", 1000),
    "gears": Target("gears", seeds.gear_options, "plugins/hybrid/options/*", 10000, 1024),
    "request": Target("request", seeds.requests, "plugins/text/engine/request.*", 5000, 2048),
    "kserve": Target("serve", seeds.inferences, "plugins/serve/kserve/*", 10000, 2048),
    "http": Target("serve", seeds.http_requests, "plugins/serve/[hn]*/*", 10000, 2048),
    "openai": Target("openai", chat_seeds.bodies, "plugins/serve/openai/completion_*", 5000, 2048),
    "answer": Target("answer", chat_seeds.answers, "plugins/text/chat/*", 5000, 1024),
    "schema": Target("schema", seeds.schemas, "plugins/text/schema/*", 3000, 2048),
    "tensor": Target("tensor", seeds.tensor_files, "sdk/support/io/npy.cpp", 5000, 1024),
    "architecture": Target(
        "architecture", architecture_seeds.checkpoints, "plugins/checkpoint/[ab]*/*", 1000, 32768
    ),
    "aicpu": Target("aicpu", seeds.task_files, "plugins/distributed/aicpu/*", 5000, 2048),
    "template": Target("template", tokenizer_seeds.templates, "plugins/tokenizer/jinja/*", 5000),
    "tokenizer": Target(
        "tokenizer", tokenizer_seeds.vocabularies, "plugins/tokenizer/readers/*", 2000, 65536
    ),
}


def write_inputs(folder, inputs):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, content in enumerate(inputs):
        (folder / f"{number:04}").write_bytes(content)
    return folder


def write_dictionary(path, sources):
    words = {"9223372036854775807", "-9223372036854775808", "4294967296", "2147483647", "1e308"}
    for source in seeds.ROOT.glob(sources):
        words.update(re.findall(r'"([\w.:@<>${}-]{2,40})"', source.read_text(), re.ASCII))
    path.write_text("".join(f'"{word}"\n' for word in sorted(words)))
    return path


def saved_inputs(name, folder):
    """The folders of a target's seeds and of its earlier findings."""
    scratch = write_inputs(folder / "scratch", [])
    made = write_inputs(folder / "seeds", TARGETS[name].seeds(scratch))
    return [made, *HERE.glob(f"regressions/{name}")]


def environment_for(names, folder):
    models = folder / "models"
    if "cache" in names:
        write_inputs(models, onnx_seeds.cached_models())
    return os.environ | {
        "GEARSHIFT_FUZZ_MODELS": str(models),
        "GEARSHIFT_PLUGIN_PATH": str(RELEASE / "lib/gearshift"),
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }


def prepare(name, seconds, folder):
    """Returns the command. A timed run adds to the corpus of those before."""
    target = TARGETS[name]
    corpus = folder / "corpus"
    if not seconds or not corpus.is_dir():
        write_inputs(corpus, [])
    length = [] if seconds else ["-seed=1", f"-runs={target.runs}"]
    return [
        FUZZ / f"tests/fuzz_{target.program}",
        *length,
        f"-max_len={target.max_bytes}",
        f"-dict={write_dictionary(folder / 'dictionary', target.sources)}",
        f"-artifact_prefix={folder}/",
        "-timeout=0",  # The harness has its own, in time on the CPU.
        corpus,
        *saved_inputs(name, folder),
    ]


def fuzz(name, command, seconds, log, environment):
    """Returns whether it ended clean. libFuzzer goes by the clock, so it may need more goes."""
    spent = runs = 0
    while True:
        limit = [f"-max_total_time={math.ceil(seconds - spent)}"] if seconds else []
        with log.open("w") as file:
            process = subprocess.Popen(command + limit, stdout=file, stderr=file, env=environment)
            _, status, usage = os.wait4(process.pid, 0)
        text = log.read_text(errors="replace")
        count, edges = (re.findall(r"#(\d+)\s.* cov: (\d+)", text) or [(0, 0)])[-1]
        spent += usage.ru_utime + usage.ru_stime
        runs += int(count)
        if status != 0 or spent >= seconds:
            break
    if status != 0:
        print(text[-12000:])
    verdict = f"FAILED ({os.waitstatus_to_exitcode(status)})" if status else "clean"
    print(f"{name}: {verdict} after {spent:.0f} s of CPU, {runs} runs, {edges} edges", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument(
        "seconds", nargs="?", help="of CPU time for each target; by default, a few fixed runs"
    )
    parser.add_argument("targets", nargs="*", help=", ".join(TARGETS))
    parser.add_argument("--folder", type=Path, default=FUZZ / "work", help="for corpora and logs")
    options = parser.parse_args()
    if options.seconds and not options.seconds.isdigit():
        options.seconds, options.targets = None, [options.seconds, *options.targets]
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no target {', '.join(unknown)}; there are {', '.join(TARGETS)}")

    names = options.targets or list(TARGETS)
    environment = environment_for(names, options.folder)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = []
        for name in names:
            folder = options.folder / name
            seconds = int(options.seconds or 0)
            command = prepare(name, seconds, folder)
            results.append(pool.submit(fuzz, name, command, seconds, folder / "log", environment))
    return 0 if all(result.result() for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
