/*
 * Spins for PERCENT of all the time that passes between its calls.
 *
 * A fixed number of spins would have no known size, since a busy host changes
 * the cost of the op and not that of the spins.
 */
#include <stdlib.h>
#include <time.h>

#define IDLE_NS 20000000

static double share;

__attribute__((constructor)) static void read_share(void)
{
	const char *setting = getenv("PERCENT");

	share = setting ? atof(setting) / 100 : 0;
}

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline void spin_for_share(void)
{
	/* What one spin overshoots, the next is spared. */
	static double owed;
	static long long ended;
	long long began = now();

	/* A caller that has been idle, such as a monitor's backend, would add to the slowdown. */
	if (began - ended < IDLE_NS)
		owed += share * (began - ended);
	for (ended = began; ended - began < owed;)
		ended = now();
	owed -= ended - began;
}
