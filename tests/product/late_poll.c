/* Sleeps for 5 ms before each poll of six descriptors. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <unistd.h>

int poll(struct pollfd *descriptors, nfds_t count, int timeout)
{
	int (*real)(struct pollfd *, nfds_t, int) = dlsym(RTLD_NEXT, "poll");

	if (count == 6)
		usleep(5000);
	return real(descriptors, count, timeout);
}
