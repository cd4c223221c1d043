/* Lets a peer pass for an older or a newer one. In the environment, PEER_gs_kernel=88 gives that
 * struct 88 bytes, and PEER_EXTRA=64 appends 64 bytes of nonsense to all others. */
#ifndef GEARSHIFT_TESTS_PEER_H
#define GEARSHIFT_TESTS_PEER_H
#include <sys/mman.h>
#include <unistd.h>

#include "gearshift/base.h"

static inline size_t peer_setting(const char* name, size_t otherwise) {
  const char* text = getenv(name);
  return text != NULL ? strtoul(text, NULL, 10) : otherwise;
}

/* The copy ends where its page does, so whoever reads or writes past its size faults. */
static inline void* peer_copy(const char* setting, const void* object, size_t own_bytes) {
  const size_t bytes = peer_setting(setting, own_bytes + peer_setting("PEER_EXTRA", 0));
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) abort();
  char* copy = pages + page - bytes;
  memset(copy, 0xA5, bytes);
  memcpy(copy, object, bytes < own_bytes ? bytes : own_bytes);
  memcpy(copy, &bytes, sizeof bytes);
  return copy;
}

/* Makes a struct from designated initializers, and fills in its struct_size. It is never freed. */
#define PEER(type, ...) ((type*)peer_copy("PEER_" #type, &(type){__VA_ARGS__}, sizeof(type)))

#endif
