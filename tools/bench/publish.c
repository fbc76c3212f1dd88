/* Publishes the lines of a file through the library: publish CONFIG FILE THREADS EVENTS each|last
 * With `each`, a thread waits for the commit of every event; with `last`, only at its end. */
#include "library/holdfast.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_THREADS = 64, MOST_LINES = 100000 };

struct job {
	struct holdfast *agent;
	char *lines[MOST_LINES];
	size_t line_count;
	unsigned long events; /* for each thread */
	bool awaits_each;
};

static void must(bool succeeded, const char *what)
{
	if (succeeded)
		return;
	fprintf(stderr, "publish: %s failed. %s\n", what, holdfast_error());
	exit(EXIT_FAILURE);
}

static void *publish(void *context)
{
	const struct job *job = context;
	struct holdfast_event event = {.size = sizeof(event)};

	for (unsigned long i = 0; i < job->events; i++) {
		event.data = job->lines[i % job->line_count];
		event.length = strlen(event.data) - 1;
		must(holdfast_publish(job->agent, &event, HOLDFAST_FOREVER) == 0, "publishing");
		if (job->awaits_each || i + 1 == job->events)
			must(holdfast_flush(job->agent, HOLDFAST_FOREVER) == 0, "a flush");
	}
	return NULL;
}

static double seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	static struct job job;
	pthread_t threads[MOST_THREADS];

	must(argc == 6, "reading the arguments");
	FILE *file = fopen(argv[2], "r");
	unsigned long thread_count = strtoul(argv[3], NULL, 10);
	must(file && thread_count >= 1 && thread_count <= MOST_THREADS, "reading the arguments");
	while (job.line_count < MOST_LINES &&
	       getline(&job.lines[job.line_count], &(size_t){0}, file) > 0)
		job.line_count++;
	must(fclose(file) == 0 && job.line_count > 0, "reading the lines");
	job.events = strtoul(argv[4], NULL, 10) / thread_count;
	job.awaits_each = strcmp(argv[5], "each") == 0;
	must(holdfast_open(&job.agent, argv[1], NULL) == 0, "opening");

	double wall = seconds(CLOCK_MONOTONIC);
	double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
	for (size_t i = 0; i < thread_count; i++)
		must(pthread_create(&threads[i], NULL, publish, &job) == 0, "starting a thread");
	for (size_t i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	printf("%f %f\n", seconds(CLOCK_MONOTONIC) - wall, seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu);
	must(holdfast_close(job.agent, 0) == 0, "closing");
	return 0;
}
