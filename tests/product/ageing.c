/*
 * Preload this, and sem_post spins for 20 us. With AGES set, it spins for less than half of that
 * at first, and for almost four times as long once the process is 250 ms old. With NAPS set, it
 * stays quick, but sleeps for 400 ms once in 10,000 calls.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

static int (*real_post)(sem_t *);
static long long born;
static int ages, naps;

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

__attribute__((constructor)) static void prepare(void)
{
	real_post = dlsym(RTLD_NEXT, "sem_post");
	ages = getenv("AGES") != NULL;
	naps = getenv("NAPS") != NULL;
	born = now();
	srand48(born);
}

int sem_post(sem_t *semaphore)
{
	long long began = now(), spin = 20000;

	if (ages)
		spin = began - born < 250000000 ? 9000 : 76000;
	if (naps)
		spin = 9000;
	if (naps && drand48() < 1e-4)
		nanosleep(&(struct timespec){.tv_nsec = 400000000}, NULL);
	while (now() < began + spin)
		;
	return real_post(semaphore);
}
