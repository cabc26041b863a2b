/* Preload this, and the CALLth sem_post of each process sleeps for 30 ms. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

static int (*real_post)(sem_t *);

__attribute__((constructor)) static void prepare(void)
{
	real_post = dlsym(RTLD_NEXT, "sem_post");
}

int sem_post(sem_t *semaphore)
{
	static atomic_long calls;

	if (++calls == CALL)
		nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
	return real_post(semaphore);
}
