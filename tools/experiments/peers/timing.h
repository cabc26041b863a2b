/* The timed loop, and the latencies that it may collect. */
static double duration;
static long all_ops;
static double latencies[1 << 20];
static int recorded;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static void spin(double nanoseconds)
{
	for (double end = now() + nanoseconds; now() < end;)
		;
}

static inline void record(double latency)
{
	latencies[recorded++ % (1 << 20)] = latency;
}

static int ascending(const void *a, const void *b)
{
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median_latency(void)
{
	CHECK(0 < recorded && recorded < 1 << 20);
	qsort(latencies, recorded, sizeof *latencies, ascending);
	return latencies[recorded / 2];
}

/* Warms up, repeats the statements for the duration, and gives their mean time. */
#define REPEAT(batch, ...) ({ \
	double began, ended; \
	long ops; \
	for (int timed = 0; timed < 2; timed++) { \
		ops = recorded = 0; \
		began = now(); \
		do { \
			for (int op = 0; op < (batch); op++) { __VA_ARGS__; } \
			ops += (batch); \
		} while ((ended = now()) - began < (timed ? duration : 3e5 + duration / 40)); \
		all_ops += ops; \
	} \
	(ended - began) / ops; })
