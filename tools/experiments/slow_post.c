/*
 * A known slowdown: preload this, and sem_post spins for PERCENT of all the time
 * that passes otherwise. It is for threads on one CPU.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <semaphore.h>

#include "spin.h"

static int (*real_post)(sem_t *);

__attribute__((constructor)) static void prepare(void)
{
	real_post = dlsym(RTLD_NEXT, "sem_post");
}

int sem_post(sem_t *semaphore)
{
	spin_for_share();
	return real_post(semaphore);
}
