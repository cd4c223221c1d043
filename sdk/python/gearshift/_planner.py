"""The placement planner, behind the interface of DeepSeek's EPLB."""

import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gearshift._errors import InvalidArgumentError
from gearshift._host import interruptibly, make_host

Ids = NDArray[np.int64]

# In the order of their numbers in placement_policy.h.
_EFFORTS = ("quick", "full")
_DISPATCH_RULES = ("even", "modulo", "nearest")


def rebalance_experts(
    weight: Any,
    num_replicas: int,
    num_groups: int,
    num_nodes: int,
    num_gpus: int,
    old_global_expert_indices: Any = None,
    *,
    effort: Literal["quick", "full"] = "quick",
    dispatch: Literal["even", "modulo", "nearest"] = "even",
    max_moves: int | None = None,
) -> tuple[Any, Any, Any]:
    """Spreads the experts of each layer, and replicas of the busy ones, over `num_replicas` slots.

    `weight` is the load, [layers, experts], or better [windows, layers, experts]. If the nodes
    divide the groups, each group of experts stays on one node. `dispatch` is how the server picks
    among replicas. `old_global_expert_indices` is the map in use, [layers, num_replicas]: an expert
    then moves only where that pays, and at most `max_moves` do in a layer.

    The results are int64 NumPy arrays, or tensors on the CPU for a torch tensor:

    - [layers, num_replicas], the expert in each slot, GPU by GPU;
    - [layers, experts, the most replicas], the slots of each expert, padded with -1;
    - [layers, experts], how many replicas each expert has.
    """
    loads = _windows_of(weight)
    _, layers, expert_count = loads.shape
    if min(num_replicas, num_groups, num_nodes, num_gpus) < 1:
        raise InvalidArgumentError("the replicas, groups, nodes and GPUs must each be at least 1")
    if num_replicas % num_gpus != 0:
        raise InvalidArgumentError(f"{num_replicas} replicas do not divide among {num_gpus} GPUs")
    if max_moves is not None and (max_moves < 0 or old_global_expert_indices is None):
        raise InvalidArgumentError("max_moves is at least 0, and needs old_global_expert_indices")
    rule = _number_of("dispatch", dispatch, _DISPATCH_RULES)
    effort_number = _number_of("effort", effort, _EFFORTS)
    keeps_groups = num_groups % num_nodes == 0
    groups = num_groups if keeps_groups else 1
    nodes = num_nodes if keeps_groups or dispatch == "nearest" else 1

    slots = num_replicas // num_gpus
    distinct = min(slots, max(expert_count // (nodes if keeps_groups else 1), 1))
    plan = np.empty((layers, num_gpus, distinct), np.int32)
    current = _usable_map(old_global_expert_indices, layers, plan[0].size, expert_count)
    if current is not None:
        plan[...] = current.reshape(plan.shape)
    options = (rule, effort_number, None if current is None else max_moves, current is not None)
    host = make_host()
    interruptibly(host, lambda: host.plan(loads, nodes, groups, *options, plan))
    if distinct < slots:
        # Each GPU holds all of its node's experts. Repeating the same ones on each keeps them even.
        plan = np.sort(plan)[..., np.arange(slots) % distinct]

    experts = plan.reshape(layers, -1).astype(np.int64)
    maps = (experts, *_invert(experts, expert_count))
    return tuple(map(sys.modules["torch"].from_numpy, maps)) if _is_tensor(weight) else maps


def _is_tensor(values: Any) -> bool:
    return "torch" in sys.modules and isinstance(values, sys.modules["torch"].Tensor)


def _as_array(values: Any) -> NDArray[np.float64]:
    plain = values.detach().cpu().double().numpy() if _is_tensor(values) else values
    return np.ascontiguousarray(plain, np.float64)


def _number_of(option: str, name: str, names: tuple[str, ...]) -> int:
    if name not in names:
        raise InvalidArgumentError(f"{option} is {' or '.join(map(repr, names))}, not {name!r}")
    return names.index(name)


def _windows_of(weight: Any) -> NDArray[np.float64]:
    loads = _as_array(weight)
    if loads.ndim not in (2, 3) or loads.size == 0:
        raise InvalidArgumentError(
            f"weight should be [layers, experts] or [windows, layers, experts], "
            f"not {list(loads.shape)}"
        )
    loads = loads.reshape(-1, *loads.shape[-2:])
    return loads if loads.any() else np.ones_like(loads[:1])


def _usable_map(old: Any, layers: int, slots: int, experts: int) -> NDArray[np.float64] | None:
    """Nothing for a map from before GPUs came or went: of another width, or with slots of -1."""
    if old is None:
        return None
    ids = _as_array(old)
    if ids.ndim != 2 or len(ids) != layers:
        raise InvalidArgumentError(
            f"old_global_expert_indices should be [{layers}, replicas], not {list(ids.shape)}"
        )
    if not np.isin(ids, np.arange(-1, experts)).all():
        raise InvalidArgumentError(f"old_global_expert_indices must be ids below {experts}")
    return ids if ids.shape[1] == slots and ids.min() >= 0 else None


def _invert(experts: Ids, expert_count: int) -> tuple[Ids, Ids]:
    """The slots of each expert, in order, and their number."""
    counts = np.array([np.bincount(layer, minlength=expert_count) for layer in experts], np.int64)
    filled = np.arange(counts.max()) < counts[..., None]
    slots = np.full(filled.shape, -1, np.int64)
    slots[filled] = np.argsort(experts, kind="stable").ravel()
    return slots, counts
