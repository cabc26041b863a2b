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

static ssize_t (*real_send)(int, const void *, size_t, int);
static int is_server;

/* Later, a backend overwrites its name with its status. */
__attribute__((constructor)) static void prepare(void)
{
	real_send = dlsym(RTLD_NEXT, "send");
	is_server = !strcmp(program_invocation_short_name, "postgres");
}

ssize_t send(int socket, const void *data, size_t size, int flags)
{
	if (is_server)
		spin_for_share();
	return real_send(socket, data, size, flags);
}
