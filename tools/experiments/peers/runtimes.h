/* The loops of shared instances, undrained eventfds, mutexes, requeues, streams and spinning. */
#include <sys/eventfd.h>

enum { STREAM_BYTES = 100 };

static int events[2], pool, stream_ends[2];
static pthread_mutex_t *mutex;
static pthread_spinlock_t *spinlock;

static int watch(int descriptor, unsigned flags)
{
	int instance = epoll_create1(EPOLL_CLOEXEC);

	CHECK(epoll_ctl(instance, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){ .events = EPOLLIN | flags }) == 0);
	return instance;
}

static void prepare_runtimes(const char *name)
{
	pthread_mutexattr_t attributes;

	mutex = map(4096, -1, 0);
	spinlock = map(4096, -1, 0);
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setprotocol(&attributes, strcmp(name, "pi") ? PTHREAD_PRIO_NONE : PTHREAD_PRIO_INHERIT);
	CHECK(!pthread_mutex_init(mutex, &attributes) && !pthread_spin_init(spinlock, PTHREAD_PROCESS_SHARED));
	if (!strcmp(name, "undrained"))
		for (int index = 0; index < 2; index++)
			CHECK((events[index] = eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK)) >= 0);
	if (!strncmp(name, "pooled", 6))
		pool = watch(slots[1].pipe[0], EPOLLONESHOT);
	if (!strcmp(name, "stream"))
		CHECK(pipe(stream_ends) == 0);
	if (!strcmp(name, "stream-unix"))
		CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, stream_ends) == 0);
}

static inline void wait_and_arm(int instance, struct slot *slot)
{
	struct epoll_event event;
	char byte;

	for (int taken = 0; taken < 1;) {
		CHECK(epoll_wait(instance, &event, 1, -1) == 1);
		taken = read(slot->pipe[0], &byte, 1);
		event.events = EPOLLIN | EPOLLONESHOT;
		CHECK(epoll_ctl(instance, EPOLL_CTL_MOD, slot->pipe[0], &event) == 0);
	}
}

static double pooled_herd(int me)
{
	int own = me == 0 ? watch(slots->pipe[0], EPOLLONESHOT) : pool;

	if (me == 0)
		return REPEAT(32, wake_pipe(&slots[1]); wait_and_arm(own, slots));
	for (;; wake_pipe(slots))
		wait_and_arm(own, &slots[1]);
}

static double pooled_dispatch(int me)
{
	int own = me == 0 ? watch(slots->pipe[0], EPOLLONESHOT) : pool;

	if (me == 0)
		return REPEAT(32, shared->value = now(); wake_pipe(&slots[1]); wait_and_arm(own, slots));
	for (;; wake_pipe(slots)) {
		wait_and_arm(own, &slots[1]);
		record(now() - shared->value);
		record(now() - shared->value);
	}
}

static double undrained(int me)
{
	int own = watch(events[me], EPOLLET);
	struct epoll_event event;

	if (me == 0)
		return REPEAT(32, CHECK(eventfd_write(events[1], 1) == 0 && epoll_wait(own, &event, 1, -1) == 1));
	for (;;)
		CHECK(epoll_wait(own, &event, 1, -1) == 1 && eventfd_write(events[0], 1) == 0);
}

static inline void use_mutex(int me)
{
	CHECK(pthread_mutex_lock(mutex) == 0);
	spin(50e3);
	CHECK(pthread_mutex_unlock(mutex) == 0);
	spin(30e3);
}

static inline void use_spinlock(int me)
{
	CHECK(pthread_spin_lock(spinlock) == 0);
	spin(50e3);
	CHECK(pthread_spin_unlock(spinlock) == 0);
	spin(30e3);
}

static double with_mutex(int me) { return contend(me, use_mutex); }
static double with_spinlock(int me) { return contend(me, use_spinlock); }

static double requeue(int me)
{
	atomic_uint *count = &slots[1].word, *chain = &slots[2].word;

	if (me == 0)
		return REPEAT(8, CHECK(syscall(SYS_futex, count, FUTEX_CMP_REQUEUE, 1, INT_MAX, chain, ++*count) >= 0);
			      wait_futex(slots));
	for (unsigned seen = 0;; seen++) {
		while (*count == seen)
			if (syscall(SYS_futex, count, FUTEX_WAIT, seen, NULL) == 0)
				CHECK(syscall(SYS_futex, chain, FUTEX_WAKE, 1, NULL) >= 0);
		if (++shared->value % CROWD == 0)
			wake_futex(slots);
	}
}

/* Each phase ends when the reader has had every message. */
static double stream(int me)
{
	char message[STREAM_BYTES] = { 0 };
	double began, ended;
	long ops;

	while (me == 1) {
		for (int filled = 0, length; filled < STREAM_BYTES; filled += length)
			CHECK((length = read(stream_ends[0], message + filled, STREAM_BYTES - filled)) > 0);
		if (message[0])
			wake_pipe(slots);
	}
	for (int timed = 0; timed < 2; timed++) {
		began = now();
		for (ops = 0; ops % 32 || now() - began < (timed ? duration : 3e5); ops++)
			CHECK(write(stream_ends[1], message, STREAM_BYTES) == STREAM_BYTES);
		CHECK(write(stream_ends[1], (char[STREAM_BYTES]){ 1 }, STREAM_BYTES) == STREAM_BYTES);
		wait_read(slots);
		ended = now();
		all_ops += ops;
	}
	return (ended - began) / ops;
}

static inline void await_turn(long own)
{
	while (atomic_load_explicit(&shared->value, memory_order_acquire) != own) {
#ifdef __x86_64__
		__builtin_ia32_pause();
#endif
	}
}

static double spinning(int me)
{
	if (me == 0)
		return REPEAT(128, atomic_store_explicit(&shared->value, 1, memory_order_release); await_turn(0));
	for (;; atomic_store_explicit(&shared->value, 0, memory_order_release))
		await_turn(1);
}
