/* The wake and the wait of each primitive. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(holds) do { if (!(holds)) { perror(#holds); exit(1); } } while (0)

struct slot {
	_Alignas(128) sem_t semaphore;
	atomic_uint word;
	_Alignas(128) pthread_mutex_t mutex;
	pthread_cond_t condition;
	unsigned wakes;
	/* The rest is never written in a loop, or only by the slot's waiter. */
	_Alignas(128) int pipe[2];
	int instance;
	unsigned short number;
	struct io_uring_params ring;
	char *queues;
	struct io_uring_sqe *entry;
};

static int semaphores = -1;

static void *map(size_t bytes, int descriptor, off_t offset)
{
	int flags = MAP_SHARED | MAP_POPULATE | (descriptor < 0 ? MAP_ANONYMOUS : 0);
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, descriptor, offset);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static inline void wake_pipe(struct slot *slot)
{
	CHECK(write(slot->pipe[1], "", 1) == 1);
}

static inline void wait_read(struct slot *slot)
{
	char byte;

	CHECK(read(slot->pipe[0], &byte, 1) == 1);
}

static inline void wait_poll(struct slot *slot)
{
	CHECK(poll(&(struct pollfd){ .fd = slot->pipe[0], .events = POLLIN }, 1, -1) == 1);
	wait_read(slot);
}

static inline void wait_select(struct slot *slot)
{
	fd_set readable;

	/* The kernel looks at the first word only. */
	memset(&readable, 0, sizeof(long));
	FD_SET(slot->pipe[0], &readable);
	CHECK(select(slot->pipe[0] + 1, &readable, NULL, NULL, NULL) == 1);
	wait_read(slot);
}

static inline void wait_epoll(struct slot *slot)
{
	struct epoll_event event;

	CHECK(epoll_wait(slot->instance, &event, 1, -1) == 1);
	wait_read(slot);
}

static inline void wait_io_uring(struct slot *slot)
{
	atomic_uint *tail = (void *)(slot->queues + slot->ring.sq_off.tail);
	atomic_uint *head = (void *)(slot->queues + slot->ring.cq_off.head);
	atomic_uint *completed = (void *)(slot->queues + slot->ring.cq_off.tail);
	struct io_uring_cqe *results = (void *)(slot->queues + slot->ring.cq_off.cqes);

	*slot->entry = (struct io_uring_sqe){
		.opcode = IORING_OP_POLL_ADD, .fd = slot->pipe[0], .poll32_events = POLLIN
	};
	atomic_store_explicit(tail, *tail + 1, memory_order_release);
	CHECK(syscall(SYS_io_uring_enter, slot->instance, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	CHECK(*completed != *head && results[*head & (slot->ring.cq_entries - 1)].res > 0);
	atomic_store_explicit(head, *head + 1, memory_order_release);
	wait_read(slot);
}

static inline void add_sysv(struct slot *slot, short amount)
{
	/* The set goes when the process begins to exit. */
	if (semop(semaphores, &(struct sembuf){ slot->number, amount, 0 }, 1) != 0) {
		CHECK(slot->number == 1 && (errno == EIDRM || errno == EINVAL));
		pause();
	}
}

static inline void wake_sysv(struct slot *slot) { add_sysv(slot, 1); }
static inline void wait_sysv(struct slot *slot) { add_sysv(slot, -1); }
static inline void wake_posix(struct slot *slot) { CHECK(sem_post(&slot->semaphore) == 0); }
static inline void wait_posix(struct slot *slot) { CHECK(sem_wait(&slot->semaphore) == 0); }

enum { SLEEPING = 1, WAKE = 2 };

static inline void wake_futex(struct slot *slot)
{
	if (atomic_fetch_add(&slot->word, WAKE) == SLEEPING)
		CHECK(syscall(SYS_futex, &slot->word, FUTEX_WAKE, INT_MAX, NULL) >= 0);
}

static inline void wait_futex(struct slot *slot)
{
	unsigned seen;

	while ((seen = slot->word) < WAKE)
		if (atomic_compare_exchange_strong(&slot->word, &seen, SLEEPING))
			CHECK(syscall(SYS_futex, &slot->word, FUTEX_WAIT, SLEEPING, NULL) == 0 || errno == EAGAIN);
	atomic_fetch_sub(&slot->word, WAKE + (seen & SLEEPING));
}

static inline void wake_condvar(struct slot *slot)
{
	CHECK(pthread_mutex_lock(&slot->mutex) == 0);
	slot->wakes++;
	CHECK(pthread_mutex_unlock(&slot->mutex) == 0 && pthread_cond_signal(&slot->condition) == 0);
}

static inline void wait_condvar(struct slot *slot)
{
	CHECK(pthread_mutex_lock(&slot->mutex) == 0);
	while (!slot->wakes)
		CHECK(pthread_cond_wait(&slot->condition, &slot->mutex) == 0);
	slot->wakes--;
	CHECK(pthread_mutex_unlock(&slot->mutex) == 0);
}

static int epoll_on(int descriptor)
{
	int instance = epoll_create1(EPOLL_CLOEXEC);

	CHECK(epoll_ctl(instance, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){ .events = EPOLLIN }) == 0);
	return instance;
}

static void create(struct slot *slot, int number, const char *primitive)
{
	pthread_mutexattr_t for_mutex;
	pthread_condattr_t for_condition;

	slot->number = number;
	CHECK(pipe(slot->pipe) == 0 && sem_init(&slot->semaphore, 1, 0) == 0);
	CHECK(!strcmp(primitive, "read") || fcntl(slot->pipe[0], F_SETFL, O_NONBLOCK) == 0);
	pthread_mutexattr_init(&for_mutex);
	pthread_mutexattr_setpshared(&for_mutex, PTHREAD_PROCESS_SHARED);
	pthread_condattr_init(&for_condition);
	pthread_condattr_setpshared(&for_condition, PTHREAD_PROCESS_SHARED);
	CHECK(!pthread_mutex_init(&slot->mutex, &for_mutex) && !pthread_cond_init(&slot->condition, &for_condition));
}

static void attach(struct slot *slot, const char *primitive)
{
	if (!strcmp(primitive, "epoll")) {
		slot->instance = epoll_on(slot->pipe[0]);
	} else if (!strcmp(primitive, "io-uring")) {
		CHECK((slot->instance = syscall(SYS_io_uring_setup, 1, &slot->ring)) >= 0);
		slot->queues = map(slot->ring.sq_off.array + sizeof(unsigned), slot->instance, IORING_OFF_SQ_RING);
		slot->entry = map(sizeof *slot->entry, slot->instance, IORING_OFF_SQES);
	}
}
