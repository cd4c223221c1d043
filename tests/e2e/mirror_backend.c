/* A second backend, "mirror", that borrows the CPU's device and some of its kernels: the fused ones
 * if FUSED is 1, or else the others. With HALVES it claims every node of those operators, and so
 * stands for a device that computes in 16 bits; it can then be inspected, but not run. */
#include "gearshift/operator.h"
#include "gearshift/plugin.h"

#ifndef MANIFEST
#define MANIFEST ""
#define FUSED 0
#define HALVES 0
#endif

GS_MANIFEST(MANIFEST);

enum { kMaxKernels = 1024 };

static gs_backend backend;
static gs_kernel kernels[kMaxKernels];
static const gs_kernel* kernel_list[kMaxKernels];
static gs_operators operators = {sizeof operators, .kernels = kernel_list};

static gs_status* refuse(const gs_launch* launch) {
  (void)launch;
  return gs_status_new(GS_FAILED, "this backend only claims");
}

static void borrow_kernels(const gs_operators* cpu) {
  operators.kernel_count = 0;
  for (size_t i = 0; i < cpu->kernel_count && operators.kernel_count < kMaxKernels; ++i) {
    const gs_kernel* from = cpu->kernels[i];
    if ((strcmp(from->domain, "gearshift") == 0) != FUSED) continue;
    gs_kernel* kernel = &kernels[operators.kernel_count];
    *kernel = HALVES ? (gs_kernel){sizeof *kernel, NULL, from->domain, from->op, .launch = refuse}
                     : *from;
    kernel->backend = "mirror";
    kernel_list[operators.kernel_count++] = kernel;
  }
}

static gs_status* create(const gs_host* host, void** out_self) {
  gs_feature device;
  gs_feature cpu;
  gs_status* status = host->acquire(host, "backend.cpu", NULL, GS_BACKEND_ID, &device);
  if (status == NULL) status = host->acquire(host, "operators.cpu", NULL, GS_OPERATORS_ID, &cpu);
  if (status != NULL) return status;
  backend = *(const gs_backend*)device.table;
  borrow_kernels(cpu.table);
  *out_self = device.self;
  return NULL;
}

const gs_plugin* gs_plugin_entry(uint32_t host_abi) {
  static const gs_offer offers[] = {{"backend.mirror", GS_BACKEND_ID, &backend},
                                    {"operators.mirror", GS_OPERATORS_ID, &operators}};
  static const gs_plugin plugin = {sizeof plugin, offers, 2, create};
  backend.struct_size = sizeof backend;
  return host_abi == GS_ABI_VERSION ? &plugin : NULL;
}
