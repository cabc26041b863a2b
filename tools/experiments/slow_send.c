/*
 * A known slowdown of a PostgreSQL backend: preload this, and its send spins for
 * PERCENT of all the time that passes otherwise. It is for one client on one CPU.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "spin.h"

ssize_t send(int socket, const void *data, size_t size, int flags)
{
	static ssize_t (*real_send)(int, const void *, size_t, int);
	static int is_server;

	if (!real_send) {
		real_send = dlsym(RTLD_NEXT, "send");
		is_server = !!strstr(program_invocation_short_name, "postgres");
	}
	if (is_server)
		spin_for_share();
	return real_send(socket, data, size, flags);
}
