/*
 * Preload this, and io_uring_setup fails as where closed rings are still charged to
 * RLIMIT_MEMLOCK: after every 50 rings, for 100 ms.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	static long (*real)(long, ...);
	static int rings;
	static double freed;
	struct timespec time;

	if (!real)
		real = dlsym(RTLD_NEXT, "syscall");
	if (number == SYS_io_uring_setup) {
		clock_gettime(CLOCK_MONOTONIC, &time);
		if (time.tv_sec + time.tv_nsec / 1e9 < freed)
			return errno = ENOMEM, -1;
		if (++rings % 50 == 0)
			freed = time.tv_sec + time.tv_nsec / 1e9 + 0.1;
	}
	return real(number, a, b, c, d, e, f);
}
