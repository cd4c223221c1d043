"""Placement files and their measures in plain NumPy, as arrays of [layer, rank, slot]."""

import json

import numpy as np


def contiguous(layers, experts, ranks, slots):
    return np.tile(np.arange(ranks * slots) % experts, (layers, 1)).reshape(layers, ranks, slots)


def read_mindie(path, shared_ranks=0):
    """Also checks the counts, the order of the ids and the shared-expert ranks."""
    document = json.loads(path.read_text())
    assert set(document) == {"moe_layer_count", "layer_list"}
    layers = document["layer_list"]
    assert [layer["layer_id"] for layer in layers] == list(range(document["moe_layer_count"]))
    table = []
    for layer in layers:
        devices = layer["device_list"]
        assert [device["device_id"] for device in devices] == list(range(layer["device_count"]))
        lists = [device["device_expert"] for device in devices]
        assert lists[:shared_ranks] == [[0]] * shared_ranks
        table.append(lists[shared_ranks:])
    return np.array(table)


def write_mindie(path, placement, shared_ranks=0):
    layers = []
    for number, ranks in enumerate(np.asarray(placement).tolist()):
        lists = [[0]] * shared_ranks + ranks
        devices = [{"device_id": i, "device_expert": ids} for i, ids in enumerate(lists)]
        layers.append({"layer_id": number, "device_count": len(devices), "device_list": devices})
    path.write_text(json.dumps({"moe_layer_count": len(layers), "layer_list": layers}))
    return path


def layer_imbalances(load, placement):
    """Of the layers that have load."""
    ratios = []
    for counts, ranks in zip(load, placement, strict=True):
        if counts.any():
            rank_loads = (counts / np.bincount(ranks.ravel()))[ranks].sum(axis=1)
            ratios.append(rank_loads.max() / rank_loads.mean())
    return np.array(ratios)


def imbalance(load, placement):
    return layer_imbalances(load, placement).mean()


def moves(before, after):
    """For each layer."""
    return np.array(
        [
            sum(len(set(new) - set(old)) for old, new in zip(*layer, strict=True))
            for layer in zip(before.tolist(), after.tolist(), strict=True)
        ]
    )


def check_plan(plan, start, experts, nodes=1, groups=1):
    assert plan.shape == start.shape
    for layer in plan:
        assert set(layer.ravel()) == set(range(experts))
        assert all(len(set(rank)) == len(rank) for rank in layer.tolist())
        held = [set(node // (experts // groups)) for node in layer.reshape(nodes, -1)]
        assert [len(node) for node in held] == [groups // nodes] * nodes
    stays = (plan[..., :, None] == start[..., None, :]).any(axis=-1)
    assert (plan == start)[stays].all(), "an expert that stays on its rank changed its slot"
