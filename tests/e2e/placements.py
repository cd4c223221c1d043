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


def receivers(holders, sender, rule, node_ranks):
    """The ranks among which one rank spreads its tokens for an expert that `holders` have."""
    if rule == "modulo":
        return [holders[sender % len(holders)]]
    if rule == "nearest":
        near = [rank for rank in holders if rank // node_ranks == sender // node_ranks]
        if sender in holders:
            return [sender]
        if 0 < len(near) < len(holders):
            return near[:1]
    return holders


def split(held, rule, nodes):
    """[expert, rank]: where a layer's tokens go, if all ranks send alike."""
    ranks = len(held)
    parts = np.zeros((held.max() + 1, ranks))
    np.add.at(parts, (held, np.arange(ranks)[:, None]), 1)
    for expert in np.flatnonzero(parts.sum(axis=1) > 1) if rule != "even" else []:
        holders = np.nonzero(held == expert)[0].tolist()
        got = [0.0] * ranks
        for sender in range(ranks):
            chosen = receivers(holders, sender, rule, ranks // nodes)
            for rank in chosen:
                got[rank] += 1 / len(chosen)
        parts[expert] = got
    return parts / parts.sum(axis=1, keepdims=True)


def layer_imbalances(load, placement, rule="even", nodes=1):
    """Of the layers that have load. It may have windows first, which count by their totals."""
    windows = np.reshape(load, (-1, *np.shape(load)[-2:]))
    weights, ratios = windows.sum(axis=(1, 2)), []
    for counts, held in zip(windows.swapaxes(0, 1), placement, strict=True):
        if (loaded := counts.any(axis=1)).any():
            rank_loads = counts[loaded] @ split(held, rule, nodes)
            each = rank_loads.max(axis=1) / rank_loads.mean(axis=1)
            ratios.append(np.average(each, weights=weights[loaded]))
    return np.array(ratios)


def imbalance(load, placement, rule="even", nodes=1):
    return layer_imbalances(load, placement, rule, nodes).mean()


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


def eplb(load, ranks, slots):
    """DeepSeek's method: flat, and for the sum of the windows."""
    plan = []
    for counts in load.reshape(-1, *load.shape[-2:]).sum(axis=0):
        copies = np.ones(len(counts), int)
        while copies.sum() < ranks * slots:
            copies[(counts / copies).argmax()] += 1
        order = np.argsort(-counts / copies, kind="stable")
        held, loads = [[] for _ in range(ranks)], np.zeros(ranks)
        for expert in order.repeat(copies[order]):
            rank = loads.argmin()
            held[rank].append(expert)
            is_full = len(held[rank]) == slots
            loads[rank] = np.inf if is_full else loads[rank] + counts[expert] / copies[expert]
        plan.append(held)
    return np.array(plan)
