/* Goes round a loop a million times. With an argument, each round also has two barriers and a division. */
#include <stdatomic.h>
#include <sys/sem.h>

static atomic_int counter;
static volatile unsigned dividend = 1000003, divisor = 7;

int main(int argc, char **argv)
{
	for (int round = 0; round < 1000000; round++) {
		dividend += divisor;
		if (argc > 1) {
			counter++;
			__asm__ volatile("mfence");
			dividend /= divisor;
		}
	}
	/* And it leaves 2 MB in the kernel. */
	for (int set = 0; argc > 1 && set < 500; set++)
		semget(IPC_PRIVATE, 60, 0600);
	return 0;
}
