/*
 * Preload this, and the monotonic clock steps every 4 ms, whatever it declares.
 * If there is a file `clocksource`, it does so only while that says `jiffies`.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

static int is_coarse(void)
{
	char initial = 'j';
	int file = open("clocksource", O_RDONLY);

	if (file >= 0 && (read(file, &initial, 1) < 0 || close(file) < 0))
		_exit(1);
	return initial == 'j';
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
	static int (*real)(clockid_t, struct timespec *);
	int status;

	if (!real)
		real = dlsym(RTLD_NEXT, "clock_gettime");
	status = real(clock, time);
	if (clock == CLOCK_MONOTONIC && is_coarse())
		time->tv_nsec -= time->tv_nsec % 4000000;
	return status;
}
