/* Preloaded into mpirun and its ranks. Open MPI binds its listeners to every interface, whichever
 * ones it is told to use, and has no setting against that. This bind gives it the loopback. */
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A program built with AddressSanitizer would otherwise refuse to start behind this library. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int bind(int descriptor, const struct sockaddr* address, socklen_t bytes) {
  union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_storage room;
  } copy = {.room = {0}};
  if (address == NULL || bytes > sizeof copy) {
    return (int)syscall(SYS_bind, descriptor, address, bytes);
  }
  memcpy(&copy, address, bytes);
  if (copy.any.sa_family == AF_INET && copy.v4.sin_addr.s_addr == htonl(INADDR_ANY)) {
    copy.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  } else if (copy.any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&copy.v6.sin6_addr)) {
    copy.v6.sin6_addr = in6addr_loopback;
  }
  return (int)syscall(SYS_bind, descriptor, &copy, bytes);
}
