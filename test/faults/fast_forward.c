/* Preloaded into the agent, this runs hours of a quiet log in seconds. It copies the lines of
 * FEED_FROM to FEED_TO, ten a second at random moments. Until the last, whenever the agent would
 * sleep and none of its threads is at work, every clock jumps to the next timer or line.
 * The agent's log must go to a file, or a thread for it would always count as at work. */
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND (1000 * NS_PER_MS)
#define MEAN_GAP_NS 1e8

/* The function that this one hides. */
#define NEXT(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

static __typeof__(&clock_gettime) real_clock;
static __typeof__(&epoll_wait) real_wait;
static _Atomic int64_t skipped_ns;
static atomic_int threads; /* that are yet to be joined */
static FILE *from;	   /* NULL after its last line */
static int to;
static int64_t next_line_ns;

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value ? value : "";
}

__attribute__((constructor)) static void open_files(void)
{
	real_wait = NEXT(epoll_wait);
	from = fopen(variable("FEED_FROM"), "re");
	to = open(variable("FEED_TO"), O_WRONLY | O_APPEND | O_CLOEXEC);
	if (!from || to < 0)
		abort();
}

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void feed_line(void)
{
	static char *line;
	static size_t capacity;
	ssize_t length = getline(&line, &capacity, from);

	if (length < 0) {
		fclose(from);
		from = NULL;
	} else if (write(to, line, (size_t)length) != length) {
		abort();
	}
	next_line_ns += (int64_t)(-log(1 - drand48()) * MEAN_GAP_NS);
}

/* Returns the milliseconds that are left of the timeout, which is negative for none. */
static int skip(int timeout_ms)
{
	int64_t start_ns = now_ns();

	if (next_line_ns == 0)
		next_line_ns = start_ns;

	int64_t gap_ns = next_line_ns > start_ns ? next_line_ns - start_ns : 0;
	if (timeout_ms > 0 && timeout_ms * NS_PER_MS <= gap_ns) {
		skipped_ns += timeout_ms * NS_PER_MS;
		return 0;
	}
	skipped_ns += gap_ns;
	feed_line();
	return timeout_ms < 0 ? timeout_ms : timeout_ms - (int)(gap_ns / NS_PER_MS);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!real_clock)
		real_clock = NEXT(clock_gettime);

	int rc = real_clock(clock, time);
	if (rc != 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
		return rc;

	int64_t ns = time->tv_sec * NS_PER_SECOND + time->tv_nsec + skipped_ns;
	*time = (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
	return 0;
}

int epoll_wait(int fd, struct epoll_event *events, int most, int timeout_ms)
{
	while (from && threads == 0 && timeout_ms != 0) {
		int count = real_wait(fd, events, most, 0);

		if (count != 0)
			return count;
		timeout_ms = skip(timeout_ms);
	}
	return real_wait(fd, events, most, timeout_ms);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
		   void *data)
{
	threads++;
	return NEXT(pthread_create)(thread, attributes, run, data);
}

int pthread_join(pthread_t thread, void **result)
{
	threads--;
	return NEXT(pthread_join)(thread, result);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
