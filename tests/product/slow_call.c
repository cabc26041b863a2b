/* Preload this, and the function CALL first spins for 2 ms of CPU time, or for SECONDS. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>

#ifndef SECONDS
#define SECONDS 0.002
#endif

#define QUOTE(name) #name
#define NAME(name) QUOTE(name)

static double cpu_seconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int CALL(long first, long second)
{
	int (*real)(long, long) = dlsym(RTLD_NEXT, NAME(CALL));

	for (double end = cpu_seconds() + SECONDS; cpu_seconds() < end;)
		;
	return real(first, second);
}
