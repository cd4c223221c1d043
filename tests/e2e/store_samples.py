"""Small dumps and placements for the tests of the load store, and a look inside one."""

import json
import sqlite3
from contextlib import closing

import numpy as np


def write_dump(folder, windows, ranks, stage="decode", **config):
    """A MindIE folder. windows is [window][layer][slot]; the files hold running totals."""
    totals = np.cumsum(windows, axis=0)
    (folder / stage).mkdir(parents=True, exist_ok=True)
    config = {"num_moe_layers": totals.shape[1], "num_of_experts": totals.shape[2], **config}
    (folder / stage / "model_gen_config.json").write_text(json.dumps(config))
    for rank, part in enumerate(np.split(totals, ranks, axis=2)):
        rows = part.reshape(-1, part.shape[2])
        np.savetxt(folder / stage / f"{stage}_{rank}.csv", rows, fmt="%d", delimiter=",")
    return folder


def write_placement(path, layers):
    """layers is [layer][rank][slot]."""
    layer_list = [
        {
            "layer_id": layer,
            "device_count": len(ranks),
            "device_list": [{"device_id": r, "device_expert": ids} for r, ids in enumerate(ranks)],
        }
        for layer, ranks in enumerate(layers)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"moe_layer_count": len(layers), "layer_list": layer_list}))
    return path


def write_matrix(path, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def rows_of(grid, key="load"):
    """One field of the cells of `hotspot show`, row by row."""
    assert len(grid["cells"]) == grid["rows"] * grid["columns"]
    values = [cell[key] for cell in grid["cells"]]
    return [values[at : at + grid["columns"]] for at in range(0, len(values), grid["columns"])]


def run_sql(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()
