/*
 * Preload this, and the waitbench process that starts child number KILL_AT dies of SIGKILL right
 * then. A forked child goes on only after that. The file STARTS gets a byte for each child.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is_fatal(void)
{
	if (strcmp(program_invocation_short_name, "waitbench") != 0)
		return 0;
	int file = open(getenv("STARTS"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	off_t number = write(file, "x", 1) == 1 ? lseek(file, 0, SEEK_CUR) : 0;

	close(file);
	return number == atoi(getenv("KILL_AT"));
}

pid_t fork(void)
{
	pid_t (*real)(void) = dlsym(RTLD_NEXT, "fork");
	int dies = is_fatal();
	pid_t parent = getpid(), child = real();

	if (dies && child > 0)
		raise(SIGKILL);
	while (dies && getppid() == parent)
		usleep(1000);
	return child;
}

int posix_spawnp(void *child, void *file, void *actions, void *attributes, void *words, void *variables)
{
	int (*real)(void *, void *, void *, void *, void *, void *) = dlsym(RTLD_NEXT, "posix_spawnp");
	int error = real(child, file, actions, attributes, words, variables);

	if (error == 0 && is_fatal())
		raise(SIGKILL);
	return error;
}
