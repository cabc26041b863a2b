/*
 * Faults that short trials and medians miss. Preload this, and FAULT says what
 * sem_post suffers from. It is for threads on one CPU.
 *
 *   rare    sleeps of 50 ms at random moments, which add a fifth to the time
 *   freeze  no progress in the first 140 ms of each 700 ms
 *   late    a fifth more time, once the process is 250 ms old
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <semaphore.h>
#include <string.h>

#include "spin.h"

#define MS 1000000LL

static int (*real_post)(sem_t *);
static const char *fault;
static long long born;

__attribute__((constructor)) static void prepare(void)
{
	real_post = dlsym(RTLD_NEXT, "sem_post");
	fault = getenv("FAULT") ? getenv("FAULT") : "none";
	born = now();
	srand48(born);
}

static void sleep_for(long long ns)
{
	nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

int sem_post(sem_t *semaphore)
{
	static long long last;
	long long time = now();
	/* Every fault makes the same calls, so that a healthy trial costs the same. */
	double dice = drand48();

	share = 0;
	if (fault[0] == 'r' && last && dice < (time - last) / (250.0 * MS))
		sleep_for(50 * MS);
	if (fault[0] == 'f' && time % (700 * MS) < 140 * MS)
		sleep_for(140 * MS - time % (700 * MS));
	if (fault[0] == 'l' && time - born > 250 * MS)
		share = 0.2;
	spin_for_share();
	last = now();
	return real_post(semaphore);
}
