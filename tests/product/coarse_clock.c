/* Preload this, and the monotonic clock steps every 4 ms, whatever it declares. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
	static int (*real)(clockid_t, struct timespec *);
	int status;

	if (!real)
		real = dlsym(RTLD_NEXT, "clock_gettime");
	status = real(clock, time);
	if (clock == CLOCK_MONOTONIC)
		time->tv_nsec -= time->tv_nsec % 4000000;
	return status;
}
