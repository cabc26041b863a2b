/* Preload this, and a broadcast fails unless its caller holds a mutex. macOS might lose it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

static __thread int locks_held;

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	locks_held++;
	return REAL(pthread_mutex_lock)(mutex);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	locks_held--;
	return REAL(pthread_mutex_unlock)(mutex);
}

int pthread_cond_broadcast(pthread_cond_t *condition)
{
	return locks_held ? REAL(pthread_cond_broadcast)(condition) : EINVAL;
}
