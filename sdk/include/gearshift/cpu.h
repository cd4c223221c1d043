/* What backend.cpu offers to kernels written for it, whichever plugin they live in. */
#ifndef GEARSHIFT_CPU_H
#define GEARSHIFT_CPU_H
#include "gearshift/backend.h"
GS_EXTERN_C_BEGIN

/* Every gs_device of backend.cpu points at one of these. */
typedef struct gs_cpu_device gs_cpu_device;
struct gs_cpu_device {
  size_t struct_size;
  size_t thread_count;

  /* Calls body for each item below item_count and returns when all are done. thread is below
   * thread_count and unique among this call's running bodies, so it can index scratch space. The
   * caller works too, and calls that overlap share the process's other threads, so an item must
   * not wait for another. Never allocates. [concurrent] */
  void (*parallel_for)(gs_cpu_device* device, size_t item_count,
                       void (*body)(void* context, size_t item, size_t thread), void* context);
};

GS_EXTERN_C_END
#endif
