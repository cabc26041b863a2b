/* Preload this, and a write of anything but 0 to ./dirty_bytes zeroes ./dirty_ratio, and the other way round. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void couple(int fd, const char *written, const char *partner)
{
	struct stat open_file, named;

	if (fstat(fd, &open_file) || stat(written, &named) || open_file.st_ino != named.st_ino)
		return;
	fd = open(partner, O_WRONLY | O_TRUNC);
	syscall(SYS_write, fd, "0\n", 2);
	close(fd);
}

ssize_t write(int fd, const void *bytes, size_t length)
{
	if (length > 0 && *(const char *)bytes != '0') {
		couple(fd, "dirty_bytes", "dirty_ratio");
		couple(fd, "dirty_ratio", "dirty_bytes");
	}
	return syscall(SYS_write, fd, bytes, length);
}
