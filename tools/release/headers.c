/* Each assertion is something that platform/os/ takes for granted. */
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/event.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/time.h>

#define HOLDS(claim) _Static_assert(claim, #claim)
#define HAS_TYPE(value, type) HOLDS(__builtin_types_compatible_p(__typeof__(value), type))

HOLDS(SEM_UNDO == OUR_SEM_UNDO);
HOLDS(GETPID == OUR_GETPID);
/* semctl is given a bare pointer in place of the union. */
#ifdef __APPLE__
HOLDS(sizeof(union semun) == sizeof(void *));
#endif
/* select is given a bitmap of longs, which on these machines is the same bytes in any word size. */
HOLDS(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(long) % sizeof(((fd_set *)0)->fds_bits[0]) == 0);
/* An event carries a position. */
HOLDS(sizeof(((struct kevent *)0)->udata) == sizeof(size_t));

#ifdef __FreeBSD__
#include <sys/cpuset.h>
#include <sys/umtx.h>

HOLDS(offsetof(struct clockinfo, stathz) == 3 * sizeof(int));
HOLDS(sizeof(((cpuset_t *)0)->__bits[0]) == sizeof(long));
HAS_TYPE(&_umtx_op, int (*)(void *, int, u_long, void *, void *));
#ifdef __aarch64__
HOLDS(CACHE_LINE_SIZE == 128);
#else
HOLDS(CACHE_LINE_SIZE == 64);
#endif
#endif

#ifdef __APPLE__
#include <uuid/uuid.h>

HOLDS(sizeof(uuid_t) == 16);
#endif
