/* An outside program of known cost: two processes pass a byte to and fro, as often as its argument says. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words)
{
	int there[2], back[2];
	char byte = 0;

	if (count != 2 || pipe(there) || pipe(back))
		return 1;
	pid_t child = fork();

	for (long left = atol(words[1]); left > 0; left--) {
		if (child == 0 && (read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1))
			return 1;
		if (child != 0 && (child < 0 || write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1))
			return 1;
	}
	return child != 0 && wait(NULL) != child;
}
