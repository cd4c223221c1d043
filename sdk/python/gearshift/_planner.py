"""The placement planner, behind the interface of DeepSeek's EPLB."""

import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gearshift._errors import InvalidArgumentError
from gearshift._host import interruptibly, make_host

Ids = NDArray[np.int64]


def rebalance_experts(
    weight: Any,
    num_replicas: int,
    num_groups: int,
    num_nodes: int,
    num_gpus: int,
    *,
    effort: Literal["quick", "full"] = "quick",
) -> tuple[Any, Any, Any]:
    """Spreads the experts of each layer, and replicas of the busy ones, over `num_replicas` slots.

    `weight` is the load, [layers, experts]. If the nodes divide the groups, each group of experts
    stays on one node. The results are int64 NumPy arrays, or tensors on the CPU for a torch tensor:

    - [layers, num_replicas], the expert in each slot, GPU by GPU;
    - [layers, experts, the most replicas], the slots of each expert, padded with -1;
    - [layers, experts], how many replicas each expert has.
    """
    torch = sys.modules.get("torch")
    if torch and isinstance(weight, torch.Tensor):
        arguments = (num_replicas, num_groups, num_nodes, num_gpus)
        arrays = rebalance_experts(
            weight.detach().cpu().double().numpy(), *arguments, effort=effort
        )
        experts, slots, counts = map(torch.from_numpy, arrays)
        return experts, slots, counts

    loads = np.ascontiguousarray(weight, np.float64)
    if loads.ndim != 2 or loads.size == 0:
        raise InvalidArgumentError(f"weight should be [layers, experts], not {list(loads.shape)}")
    if min(num_replicas, num_groups, num_nodes, num_gpus) < 1:
        raise InvalidArgumentError("the replicas, groups, nodes and GPUs must each be at least 1")
    if num_replicas % num_gpus != 0:
        raise InvalidArgumentError(f"{num_replicas} replicas do not divide among {num_gpus} GPUs")
    if effort not in ("quick", "full"):
        raise InvalidArgumentError(f"effort is 'quick' or 'full', not {effort!r}")
    if num_groups % num_nodes != 0:
        num_groups = num_nodes = 1
    experts = _plan(loads, num_gpus, num_replicas // num_gpus, num_nodes, num_groups, effort)
    return experts, *_invert(experts, loads.shape[1])


def _plan(
    loads: NDArray[np.float64], gpus: int, slots: int, nodes: int, groups: int, effort: str
) -> Ids:
    layers, expert_count = loads.shape
    if not loads.any():
        loads = np.ones_like(loads)
    distinct = min(slots, max(expert_count // nodes, 1))
    plan = np.empty((layers, gpus, distinct), np.int32)
    host = make_host()
    interruptibly(host, lambda: host.plan(loads, nodes, groups, effort == "full", plan))
    if distinct < slots:
        # Each GPU holds all of its node's experts. Repeating the same ones on each keeps them even.
        plan = np.sort(plan)[..., np.arange(slots) % distinct]
    return plan.reshape(layers, -1).astype(np.int64)


def _invert(experts: Ids, expert_count: int) -> tuple[Ids, Ids]:
    """The slots of each expert, in order, and their number."""
    counts = np.array([np.bincount(layer, minlength=expert_count) for layer in experts], np.int64)
    filled = np.arange(counts.max()) < counts[..., None]
    slots = np.full(filled.shape, -1, np.int64)
    slots[filled] = np.argsort(experts, kind="stable").ravel()
    return slots, counts
