/*
 * Preload this, and BREAK says what is wrong with POSIX semaphores. Without it nothing is.
 *
 *   never     sem_wait returns at once
 *   seldom    one sem_wait in 50 does, but only in a process that is 20 ms old
 *   lose      one sem_post in 300 is lost
 *   early     sem_timedwait expires at once
 *   abort     sem_post aborts
 *   leak      each sem_post loses 64 bytes
 *   spin      sem_wait spins until it is posted
 *   unfair    of the threads that wait before they post, all but three come 20 ms late to each wait
 *   deaf      a PostgreSQL backend whose title says NOTIFY sends no SIGUSR1
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int (*real_post)(sem_t *), (*real_wait)(sem_t *), (*real_kill)(pid_t, int);
static int (*real_timedwait)(sem_t *, const struct timespec *);
static const char *fault;
static long long born;
static _Thread_local int rank;
void *volatile lost;

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

__attribute__((constructor)) static void prepare(void)
{
	real_post = dlsym(RTLD_NEXT, "sem_post");
	real_wait = dlsym(RTLD_NEXT, "sem_wait");
	real_timedwait = dlsym(RTLD_NEXT, "sem_timedwait");
	real_kill = dlsym(RTLD_NEXT, "kill");
	/* PostgreSQL writes its title over the environment. */
	fault = strdup(getenv("BREAK") ? getenv("BREAK") : "");
	born = now();
}

static int is(const char *name)
{
	return !strcmp(fault, name);
}

int sem_post(sem_t *semaphore)
{
	static atomic_int calls;

	if (!rank)
		rank = 1;
	if (is("lose") && ++calls % 300 == 0)
		return 0;
	if (is("abort"))
		abort();
	if (is("leak"))
		lost = calloc(1, 56);
	return real_post(semaphore);
}

int sem_wait(sem_t *semaphore)
{
	static atomic_int calls, threads;

	if (is("never") || (is("seldom") && now() - born > 20000000 && ++calls % 50 == 0))
		return 0;
	if (is("unfair") && (rank ? rank : (rank = ++threads)) > 3)
		usleep(20000);
	if (is("spin")) {
		while (sem_trywait(semaphore))
			continue;
		return 0;
	}
	return real_wait(semaphore);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
	return real_timedwait(semaphore, is("early") ? &(struct timespec){ 0 } : deadline);
}

int kill(pid_t process, int signal)
{
	if (is("deaf") && signal == SIGUSR1 && strstr(program_invocation_name, "NOTIFY"))
		return 0;
	return real_kill(process, signal);
}
