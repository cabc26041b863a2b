/*
 * One case of each scenario in bare C, for Linux. peers.py names the cases.
 *
 * usage: peers SCENARIO PRIMITIVE MILLISECONDS CPU [CPU]
 * prints: the scenario's figure in nanoseconds, and the number of ops with the warm-up's
 *
 * Each function is one worker. The first gives the figure, and its end is that of all.
 */
#include "primitives.h"
#include "timing.h"

enum { CROWD = 8, STATEMENTS = 7, MESSAGE = 8, IDLE = 100 };

static struct slot *slots;
static const char *primitive;
static int workers, cpus[2], sockets[2];
static pid_t processes[2];

static struct {
	_Alignas(128) atomic_long value;
} *shared;

typedef void step(struct slot *);

/* Inlined, so that each primitive has a loop of its own with direct calls. */
static inline __attribute__((always_inline)) double play(int me, step wake, step wait, int batch)
{
	struct slot *own = &slots[me], *partner = &slots[workers == 1 ? 0 : !me];

	if (me == 0)
		return REPEAT(batch, wake(partner); wait(own));
	for (;; wake(partner))
		wait(own);
}

/* With one worker it is `uncontended`, and on two CPUs `cacheline`. */
static double pingpong(int me)
{
	int in_user_space = workers == 1 ? 8192 : 32;

	if (!strcmp(primitive, "poll")) return play(me, wake_pipe, wait_poll, 32);
	if (!strcmp(primitive, "select")) return play(me, wake_pipe, wait_select, 32);
	if (!strcmp(primitive, "epoll")) return play(me, wake_pipe, wait_epoll, 32);
	if (!strcmp(primitive, "io-uring")) return play(me, wake_pipe, wait_io_uring, 32);
	if (!strcmp(primitive, "read")) return play(me, wake_pipe, wait_read, 32);
	if (!strcmp(primitive, "sysv-sem")) return play(me, wake_sysv, wait_sysv, 32);
	if (!strcmp(primitive, "posix-sem")) return play(me, wake_posix, wait_posix, in_user_space);
	if (!strcmp(primitive, "condvar")) return play(me, wake_condvar, wait_condvar, in_user_space);
	CHECK(!strcmp(primitive, "futex"));
	return play(me, wake_futex, wait_futex, in_user_space);
}

static double setup(int me)
{
	return REPEAT(32, int old = slots->instance; slots->instance = epoll_on(slots->pipe[0]); close(old));
}

static double wakeup(int me)
{
	if (me == 0) {
		REPEAT(1, spin(20e3); double woken = now(); wake_futex(slots); long ran;
		       while (!(ran = shared->value)) {}
		       shared->value = 0; record(ran - woken));
		return median_latency();
	}
	for (;;) {
		wait_futex(slots);
		long ran = now();
		getrusage(RUSAGE_THREAD, &(struct rusage){ 0 });
		shared->value = ran;
	}
}

static double idle(int me)
{
	struct pollfd all[1 + IDLE] = { { .fd = slots->pipe[0], .events = POLLIN } };

	for (int at = 1; at <= IDLE; at++) {
		CHECK(at % 2 == 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0);
		all[at] = (struct pollfd){ .fd = sockets[at % 2 == 0], .events = POLLIN };
	}
	return REPEAT(8, wake_pipe(slots); CHECK(poll(all, 1 + IDLE, -1) == 1); wait_read(slots));
}

static inline void set_latch(int whose)
{
	shared[whose].value = 1;
	if (shared[2 + whose].value)
		CHECK(kill(processes[whose], SIGURG) == 0);
}

static inline void wait_latch(int me, int instance, int signals)
{
	char buffer[1024];

	while (!shared[me].value) {
		shared[2 + me].value = 1;
		if (!shared[me].value)
			CHECK(epoll_wait(instance, &(struct epoll_event){ 0 }, 1, -1) == 1 &&
			      read(signals, buffer, sizeof buffer) > 0);
		atomic_store_explicit(&shared[2 + me].value, 0, memory_order_relaxed);
	}
	shared[me].value = 0;
}

static double latch(int me)
{
	sigset_t urgent;

	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	sigprocmask(SIG_BLOCK, &urgent, NULL);
	processes[0] = getpid();
	CHECK((processes[1] = fork()) >= 0);

	int signals = signalfd(-1, &urgent, SFD_NONBLOCK), instance = epoll_on(signals);

	if (processes[1] == 0)
		for (prctl(PR_SET_PDEATHSIG, SIGKILL);; set_latch(0))
			wait_latch(1, instance, signals);
	return REPEAT(32, set_latch(1); wait_latch(0, instance, signals));
}

static inline int read_or_wait(int me, int instance, char *buffer)
{
	int length;

	while ((length = recv(sockets[me], buffer, 8192, 0)) < 0)
		CHECK(errno == EAGAIN && epoll_wait(instance, &(struct epoll_event){ 0 }, 1, -1) == 1);
	return length;
}

static inline double talk(int me, int exchanges, int bytes)
{
	char buffer[8192] = { 0 };
	int instance = epoll_on(sockets[me]);

	if (me == 0)
		return REPEAT(exchanges == 1 ? 32 : 1, for (int left = exchanges; left; left--)
			CHECK(send(sockets[0], buffer, bytes, 0) == bytes && read_or_wait(0, instance, buffer) == bytes));
	for (;;)
		CHECK(send(sockets[1], buffer, read_or_wait(1, instance, buffer), 0) == bytes);
}

static double clients(int me) { return talk(me, STATEMENTS, MESSAGE); }
static double pipeline(int me) { return talk(me, 1, STATEMENTS * MESSAGE); }

/* For two workers. A release wakes the other to try again, and does not hand over. */
static inline void use_lock(int me)
{
	enum { HELD = 1, WANTED = 2 };

	for (long state = 0; !atomic_compare_exchange_strong(&shared->value, &state, HELD); state = 0)
		if (atomic_compare_exchange_strong(&shared->value, &state, HELD | WANTED))
			wait_futex(&slots[me]);
	spin(50e3);
	if (atomic_exchange(&shared->value, 0) & WANTED)
		wake_futex(&slots[!me]);
	spin(30e3);
}

static inline double contend(int me, void use(int))
{
	if (me == 1)
		for (;; shared[1].value++)
			use(me);
	double own = REPEAT(1, use(me));

	own *= 2.0 * all_ops / (all_ops + shared[1].value);
	all_ops += shared[1].value;
	return own;
}

static double lock(int me) { return contend(me, use_lock); }

static double herd(int me)
{
	if (me == 0)
		return REPEAT(32, wake_pipe(&slots[1]); wait_read(slots));
	for (;; wake_pipe(slots))
		wait_read(&slots[1]);
}

static double dispatch(int me)
{
	if (me == 0)
		return REPEAT(32, shared->value = now(); wake_futex(&slots[1]); wait_futex(slots));
	for (;; wake_futex(slots)) {
		wait_futex(&slots[1]);
		record(now() - shared->value);
		record(now() - shared->value);
	}
}

static double timer(int me)
{
	struct timespec timeout = { .tv_nsec = 100e3 };
	struct epoll_event event;

	REPEAT(1, double asleep = now();
	       CHECK(syscall(SYS_epoll_pwait2, slots->instance, &event, 1, &timeout, NULL, 0) == 0);
	       record(now() - asleep - timeout.tv_nsec));
	return median_latency();
}

static double nowait(int me)
{
	struct epoll_event event;

	if (!strcmp(primitive, "epoll"))
		return REPEAT(256, CHECK(epoll_wait(slots->instance, &event, 1, 0) == 0));
	return REPEAT(256, CHECK(syscall(SYS_futex, &slots->word, FUTEX_WAIT, INT_MAX, NULL) < 0 && errno == EAGAIN));
}

static double fanin(int me)
{
	long count = 0;

	if (me == 0)
		return REPEAT(32, wait_futex(slots); atomic_long *allowed = &shared[1 + count++ % (workers - 1)].value;
			      atomic_store_explicit(allowed, *allowed + 1, memory_order_relaxed));
	for (;;)
		count <= shared[me].value ? wake_futex(slots), count++ : sched_yield();
}

static double broadcast(int me)
{
	if (me == 0)
		return REPEAT(8, for (int other = 1; other < workers; other++) wake_futex(&slots[other]); wait_futex(slots));
	for (;;) {
		wait_futex(&slots[me]);
		if (++shared->value % CROWD == 0)
			wake_futex(slots);
	}
}

#include "runtimes.h"

static const struct scenario {
	const char *name;
	double (*work)(int);
	int workers;
} scenarios[] = {
	{ "setup", setup, 1 }, { "uncontended", pingpong, 1 }, { "pingpong", pingpong, 2 }, { "wakeup", wakeup, 2 },
	{ "cacheline", pingpong, 2 }, { "idle", idle, 1 }, { "latch", latch, 1 }, { "clients", clients, 2 },
	{ "pipeline", pipeline, 2 }, { "lock", lock, 2 }, { "herd", herd, 1 + CROWD }, { "dispatch", dispatch, 2 },
	{ "timer", timer, 1 }, { "nowait", nowait, 1 }, { "fanin", fanin, 3 }, { "broadcast", broadcast, 1 + CROWD },
	{ "pooled-herd", pooled_herd, 1 + CROWD }, { "pooled-dispatch", pooled_dispatch, 2 }, { "undrained", undrained, 2 },
	{ "pthread", with_mutex, 2 }, { "pi", with_mutex, 2 }, { "spin", with_spinlock, 2 }, { "requeue", requeue, 1 + CROWD },
	{ "stream", stream, 2 }, { "stream-unix", stream, 2 }, { "spinning", spinning, 2 },
	{ NULL },
}, *scenario = scenarios;

static void *work(void *own)
{
	static atomic_int ready;
	int me = (struct slot *)own - slots;
	cpu_set_t cpu = { 0 };

	CPU_SET(cpus[me > 0], &cpu);
	CHECK(sched_setaffinity(0, sizeof cpu, &cpu) == 0);
	attach(own, primitive);
	for (ready++; me == 0 && ready < workers;)
		sched_yield();
	double figure = scenario->work(me);

	printf("%f %ld\n", figure, all_ops);
	exit(0);
}

static void remove_semaphores(void)
{
	semctl(semaphores, 0, IPC_RMID);
}

int main(int count, char **words)
{
	pthread_t thread;
	sigset_t interrupt;

	CHECK(count == 5 || count == 6);
	while (strcmp(scenario->name, words[1]))
		CHECK((++scenario)->name);
	primitive = words[2];
	workers = scenario->workers;
	duration = atof(words[3]) * 1e6;
	cpus[0] = atoi(words[4]);
	cpus[1] = atoi(words[count - 1]);

	if (!strcmp(primitive, "sysv-sem")) {
		/* It ends soon by itself, and then removes its set. */
		sigemptyset(&interrupt);
		sigaddset(&interrupt, SIGINT);
		sigprocmask(SIG_BLOCK, &interrupt, NULL);
		CHECK((semaphores = semget(IPC_PRIVATE, workers, 0600)) >= 0);
		atexit(remove_semaphores);
	}
	slots = map(workers * sizeof *slots, -1, 0);
	shared = map(4 * sizeof *shared, -1, 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0);
	for (int index = 0; index < workers; index++)
		create(&slots[index], index, primitive);
	prepare_runtimes(scenario->name);
	/* Its workers are processes, with one thread each. */
	if (scenario->work == latch)
		work(slots);
	for (int index = 0; index < workers; index++)
		CHECK(pthread_create(&thread, NULL, work, &slots[index]) == 0);
	for (;;)
		pause();
}
