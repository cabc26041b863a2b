/*
 * The ops of `uncontended` and `pingpong` in bare C, for Linux.
 *
 * usage: peers PRIMITIVE uncontended|pingpong CPU MILLISECONDS
 * prints: nanoseconds per op, and the number of ops with the warm-up's
 */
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
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CHECK(holds) do { if (!(holds)) { perror(#holds); exit(1); } } while (0)

static struct slot {
	_Alignas(128) sem_t semaphore;
	atomic_uint word;
	/* The rest is never written in a loop, or only by the slot's waiter. */
	_Alignas(128) int pipe[2];
	int instance;
	unsigned short number;
	struct io_uring_params ring;
	char *queues;
	struct io_uring_sqe *entry;
} *slots;

static int semaphores = -1;
static int is_pingpong;
static double duration;
static atomic_int finished;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static void *map(size_t bytes, int descriptor, off_t offset)
{
	int flags = MAP_SHARED | MAP_POPULATE | (descriptor < 0 ? MAP_ANONYMOUS : 0);
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, descriptor, offset);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static inline void ring(struct slot *slot)
{
	CHECK(write(slot->pipe[1], "", 1) == 1);
}

static inline void answer(struct slot *slot)
{
	char byte;

	CHECK(read(slot->pipe[0], &byte, 1) == 1);
}

static inline void wait_poll(struct slot *slot)
{
	CHECK(poll(&(struct pollfd){ .fd = slot->pipe[0], .events = POLLIN }, 1, -1) == 1);
	answer(slot);
}

static inline void wait_select(struct slot *slot)
{
	fd_set readable;

	/* The kernel looks at the first word only. */
	memset(&readable, 0, sizeof(long));
	FD_SET(slot->pipe[0], &readable);
	CHECK(select(slot->pipe[0] + 1, &readable, NULL, NULL, NULL) == 1);
	answer(slot);
}

static inline void wait_epoll(struct slot *slot)
{
	struct epoll_event event;

	CHECK(epoll_wait(slot->instance, &event, 1, -1) == 1);
	answer(slot);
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
	answer(slot);
}

static inline void add_sysv(struct slot *slot, short amount)
{
	CHECK(semop(semaphores, &(struct sembuf){ slot->number, amount, 0 }, 1) == 0);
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

static void attach(struct slot *slot, const char *primitive)
{
	if (!strcmp(primitive, "epoll")) {
		struct epoll_event event = { .events = EPOLLIN };

		CHECK((slot->instance = epoll_create1(0)) >= 0);
		CHECK(epoll_ctl(slot->instance, EPOLL_CTL_ADD, slot->pipe[0], &event) == 0);
	} else if (!strcmp(primitive, "io-uring")) {
		CHECK((slot->instance = syscall(SYS_io_uring_setup, 1, &slot->ring)) >= 0);
		slot->queues = map(slot->ring.sq_off.array + sizeof(unsigned), slot->instance, IORING_OFF_SQ_RING);
		slot->entry = map(sizeof *slot->entry, slot->instance, IORING_OFF_SQES);
	}
}

typedef void step(struct slot *);

/* Inlined, so that each primitive has a loop of its own with direct calls. */
static inline __attribute__((always_inline)) void play(struct slot *own, step wake, step wait, int batch)
{
	struct slot *partner = is_pingpong ? &slots[!own->number] : own;
	long all_ops = 0;

	if (own->number == 1) {
		for (wait(own); !finished; wait(own))
			wake(partner);
		return;
	}
	for (int timed = 0; timed < 2; timed++) {
		double began = now(), ended;
		long ops = 0;

		do {
			for (int op = 0; op < batch; op++) {
				wake(partner);
				wait(own);
			}
			ops += batch;
		} while ((ended = now()) - began < (timed ? duration : duration / 40));
		all_ops += ops;
		if (timed)
			printf("%f %ld\n", (ended - began) / ops, all_ops);
	}
	finished = 1;
	wake(partner);
}

static const char *primitive;

static void *work(void *own)
{
	int user_space_batch = is_pingpong ? 32 : 8192;

	attach(own, primitive);
	if (!strcmp(primitive, "poll")) play(own, ring, wait_poll, 32);
	else if (!strcmp(primitive, "select")) play(own, ring, wait_select, 32);
	else if (!strcmp(primitive, "epoll")) play(own, ring, wait_epoll, 32);
	else if (!strcmp(primitive, "io-uring")) play(own, ring, wait_io_uring, 32);
	else if (!strcmp(primitive, "sysv-sem")) play(own, wake_sysv, wait_sysv, 32);
	else if (!strcmp(primitive, "posix-sem")) play(own, wake_posix, wait_posix, user_space_batch);
	else if (!strcmp(primitive, "futex")) play(own, wake_futex, wait_futex, user_space_batch);
	else CHECK(!"a known primitive");
	return NULL;
}

static void remove_semaphores(void)
{
	semctl(semaphores, 0, IPC_RMID);
}

int main(int count, char **words)
{
	pthread_t threads[2];
	cpu_set_t cpu = { 0 };
	sigset_t interrupt;

	CHECK(count == 5);
	primitive = words[1];
	is_pingpong = !strcmp(words[2], "pingpong");
	duration = atof(words[4]) * 1e6;
	CPU_SET(atoi(words[3]), &cpu);
	CHECK(sched_setaffinity(0, sizeof cpu, &cpu) == 0);

	if (!strcmp(primitive, "sysv-sem")) {
		/* It ends soon by itself, and then removes its set. */
		sigemptyset(&interrupt);
		sigaddset(&interrupt, SIGINT);
		sigprocmask(SIG_BLOCK, &interrupt, NULL);
		CHECK((semaphores = semget(IPC_PRIVATE, 1 + is_pingpong, 0600)) >= 0);
		atexit(remove_semaphores);
	}
	slots = map(2 * sizeof *slots, -1, 0);
	for (int index = 0; index <= is_pingpong; index++) {
		slots[index].number = index;
		CHECK(pipe(slots[index].pipe) == 0 && fcntl(slots[index].pipe[0], F_SETFL, O_NONBLOCK) == 0);
		CHECK(sem_init(&slots[index].semaphore, 1, 0) == 0);
	}
	for (int index = 0; index <= is_pingpong; index++)
		CHECK(pthread_create(&threads[index], NULL, work, &slots[index]) == 0);
	for (int index = 0; index <= is_pingpong; index++)
		pthread_join(threads[index], NULL);
	return 0;
}
