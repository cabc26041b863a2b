/* A known slowdown: preload this, and each sem_post first spins SPINS times. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>

static int (*real_post)(sem_t *);
static long spins;

__attribute__((constructor)) static void prepare(void)
{
	const char *setting = getenv("SPINS");

	spins = setting ? atol(setting) : 0;
	real_post = dlsym(RTLD_NEXT, "sem_post");
}

int sem_post(sem_t *semaphore)
{
	unsigned long chain = 3;

	/* Each step needs the last, so its cost does not depend on the layout. */
	for (long spin = 0; spin < spins; spin++) {
		chain *= chain;
		__asm__ volatile("" : "+r"(chain));
	}
	return real_post(semaphore);
}
