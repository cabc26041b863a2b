/*
 * A known slowdown: preload this, and sem_post spins for PERCENT of all the time
 * that passes otherwise. It is for threads on one CPU.
 *
 * A fixed number of spins would have no known size, since a busy host changes
 * the cost of the op and not that of the spins.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

static int (*real_post)(sem_t *);
static double share;

__attribute__((constructor)) static void prepare(void)
{
	const char *setting = getenv("PERCENT");

	share = setting ? atof(setting) / 100 : 0;
	real_post = dlsym(RTLD_NEXT, "sem_post");
}

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int sem_post(sem_t *semaphore)
{
	/* What one spin overshoots, the next is spared. */
	static double owed;
	static long long ended;
	long long began = now();

	owed += ended ? share * (began - ended) : 0;
	for (ended = began; ended - began < owed;)
		ended = now();
	owed -= ended - began;
	return real_post(semaphore);
}
