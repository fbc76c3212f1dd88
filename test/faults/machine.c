/* Preloaded into the agent, this gives it the clocks and the boot id in the folder MACHINE, which
 * `Machine` in test/harness/clocks.py writes. libfaketime cannot: its uptime is the wall clock. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* In seconds. The test changes them while the agent runs. */
struct offsets {
	_Atomic int64_t all;
	_Atomic int64_t wall;
};

static const struct offsets *offsets;

static int open_in_folder(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", getenv("MACHINE"), name);
	return openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

__attribute__((constructor)) static void map_offsets(void)
{
	int fd = open_in_folder("offsets");

	offsets = mmap(NULL, sizeof(*offsets), PROT_READ, MAP_SHARED, fd, 0);
	if (offsets == MAP_FAILED)
		abort();
	close(fd);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	int rc = (int)syscall(SYS_clock_gettime, clock, now);

	if (rc || !offsets || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
		return rc;
	now->tv_sec += (time_t)offsets->all;
	if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
		now->tv_sec += (time_t)offsets->wall;
	return 0;
}

int open64(const char *path, int flags, ...)
{
	va_list rest;

	if (strcmp(path, "/proc/sys/kernel/random/boot_id") == 0)
		return open_in_folder("boot_id");
	va_start(rest, flags);
	mode_t mode =
		flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	return openat64(AT_FDCWD, path, flags, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
