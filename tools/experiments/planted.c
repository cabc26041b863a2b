/*
 * A known culprit: preload this, and each sem_post first counts to SPINS in a
 * function of its own.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>

static int (*real_post)(sem_t *);
static unsigned long spins;

__attribute__((constructor)) static void prepare(void)
{
	real_post = dlsym(RTLD_NEXT, "sem_post");
	spins = atol(getenv("SPINS"));
}

__attribute__((noinline)) static void planted(void)
{
	/* Each step waits for the last, so it takes the same time on a busy core. */
	for (unsigned long left = spins, value = 3; left; left--) {
		value *= value;
		__asm__ volatile("" : "+r"(value));
	}
}

int sem_post(sem_t *semaphore)
{
	planted();
	return real_post(semaphore);
}
