/*
 * Preload this, and a program's sends, receives and waits are counted into the
 * file CALLS. strace would not do: it slows a client so much that each result
 * is there at the first try, and half of the calls are never made.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>

static _Atomic long calls;

#define COUNT(type, name, parameters, ...)			\
	type name parameters					\
	{							\
		static type (*real) parameters;			\
								\
		if (!real)					\
			real = dlsym(RTLD_NEXT, #name);		\
		calls++;					\
		return real(__VA_ARGS__);			\
	}

COUNT(ssize_t, send, (int fd, const void *data, size_t size, int flags), fd, data, size, flags)
COUNT(ssize_t, recv, (int fd, void *data, size_t size, int flags), fd, data, size, flags)
COUNT(int, poll, (struct pollfd *fds, nfds_t count, int timeout), fds, count, timeout)
COUNT(int, ppoll, (struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask),
      fds, count, timeout, mask)
COUNT(int, select, (int end, fd_set *in, fd_set *out, fd_set *odd, struct timeval *timeout),
      end, in, out, odd, timeout)

__attribute__((destructor)) static void tell(void)
{
	FILE *file = fopen(getenv("CALLS"), "w");

	if (file) {
		fprintf(file, "%ld\n", calls);
		fclose(file);
	}
}
