"""Spreads 64 experts, a few of them hot, over 8 GPUs that have a spare slot each."""

import numpy as np

import gearshift

LAYERS, EXPERTS, GPUS, SLOTS = 4, 64, 8, 72

load = np.random.default_rng(0).lognormal(size=(LAYERS, EXPERTS))
experts, slots, replicas = gearshift.rebalance_experts(
    load, num_replicas=SLOTS, num_groups=1, num_nodes=1, num_gpus=GPUS
)

hottest = load[0].argmax()
print(f"Layer 0's hottest expert, {hottest}, lies in the slots {slots[0, hottest].tolist()}.")
planned = np.take_along_axis(load / replicas, experts, axis=1)  # Replicas share their load evenly.
for name, by_slot in (("before", load), ("after", planned)):
    by_gpu = by_slot.reshape(LAYERS, GPUS, -1).sum(axis=2)
    print(f"Busiest GPU over the mean, {name}: {(by_gpu.max(1) / by_gpu.mean(1)).mean():.3f}")
