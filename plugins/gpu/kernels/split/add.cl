// Joins what the CPU's experts gave to what the device's own did.

KERNEL void AddColdSums(GLOBAL const float* sums, GLOBAL float* y, ulong count) {
  if (GlobalId() < count) y[GlobalId()] += sums[GlobalId()];
}
