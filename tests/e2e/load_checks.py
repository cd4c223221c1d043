"""What the tests of several load readers share."""

import random

import numpy as np


def shown(gearshift, source, *options):
    """The grid of `hotspot show`, with a row for each layer of the model."""
    result = gearshift.json("hotspot", "show", source, *options)
    loads = [cell["load"] for cell in result["cells"]]
    return np.reshape(loads, (result["rows"], result["columns"])).tolist()


def warnings_of(gearshift, source, *options):
    store = ("--store", "warned.db", "--replace")
    result = gearshift.json("hotspot", "import", source, *store, *options)
    return "\n".join(result["warnings"])


def refusal_of(gearshift, source, *options):
    return gearshift.refusal("hotspot", "show", source, *options)


def damaged_copies(data, seed, count):
    """Each is cut short, or has a few bytes changed."""
    rng = random.Random(seed)
    for _ in range(count):
        copy = bytearray(data)
        if rng.random() < 0.25:
            del copy[rng.randrange(len(copy)) :]
        else:
            for _ in range(rng.randint(1, 3)):
                copy[rng.randrange(len(copy))] = rng.choice([0, 0xFF, rng.randrange(256)])
        yield bytes(copy)


def is_read(gearshift, source, *options):
    """The command must either succeed or refuse the input by name: no crash, and no hang."""
    process = gearshift("hotspot", "show", source, *options, status=None, timeout=60)
    assert process.returncode in (0, 2), process.stderr
    assert process.returncode == 0 or str(source) in process.stderr, process.stderr
    return process.returncode == 0
