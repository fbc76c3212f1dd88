/* A program for the tests to steer. With arguments it is a shipper. Without, it reads commands
 * whose words are parted by tabs, and answers each with "= RESULT ERROR". What the library calls
 * back with is printed too. */
#include "library/holdfast.h"
#include "test/system/library/host_types.h"

#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_WORDS = 8, MOST_THREADS = 8, NOISE_BYTES = 4000 };

static struct holdfast *agents[2];
static atomic_long taken, confirmed, cancelled;

static int number(const char *word)
{
	return (int)strtol(word, NULL, 10);
}

static void on_log(void *context, int level, const char *message)
{
	printf("log %d %d %s\n", (int)((struct holdfast **)context - agents), level, message);
}

static void count_answer(void *context, int status)
{
	(*(status == 0 ? &confirmed : &cancelled))++;
}

/* Does what a callback must not wait for. */
static void reenter(void *agent, int status)
{
	struct holdfast_event event = {
		.size = sizeof(event), .data = "from a callback", .length = 15};
	int published = holdfast_publish(agent, &event, HOLDFAST_FOREVER);
	int flushed = holdfast_flush(agent, HOLDFAST_FOREVER);

	printf("reentered %d %d %d\n", published, flushed, holdfast_close(agent, 0));
}

static int publish(struct holdfast *agent, struct holdfast_event event, int timeout_ms)
{
	event.size = sizeof(event);
	int rc = holdfast_publish(agent, &event, timeout_ms);

	taken += rc == 0 && event.committed == count_answer;
	return rc;
}

/* TIMEOUT OPTIONS TAG CLASS TIME DATA; the options are j for JSON, q for no callback, r to reenter
 */
static int publish_one(struct holdfast *agent, char **words)
{
	struct holdfast_event event = {.flags = strchr(words[1], 'j') ? HOLDFAST_JSON : 0,
				       .tag = *words[2] ? words[2] : NULL,
				       .class_name = *words[3] ? words[3] : NULL,
				       .time_ns = strtoll(words[4], NULL, 10),
				       .data = words[5],
				       .length = strlen(words[5]),
				       .committed = strchr(words[1], 'q') ? NULL : count_answer,
				       .context = agent};

	if (strchr(words[1], 'r'))
		event.committed = reenter;
	return publish(agent, event, number(words[0]));
}

static struct publisher {
	pthread_t thread;
	struct holdfast *agent;
	char class_name[40];
	int count; /* 0: noise that does not compress, until it is refused */
	int timeout_ms;
	int rc;
} publishers[MOST_THREADS];
static int publisher_count;

static void *run_publisher(void *self)
{
	struct publisher *publisher = self;
	unsigned seed = (unsigned)taken;
	char text[NOISE_BYTES];
	struct holdfast_event event = {
		.data = text, .class_name = publisher->class_name, .committed = count_answer};

	publisher->rc = 0;
	for (int i = 0; publisher->rc == 0 && (i < publisher->count || !publisher->count); i++) {
		event.length = (size_t)sprintf(text, "%d %d ", (int)(publisher - publishers), i);
		while (!publisher->count && event.length < sizeof(text))
			text[event.length++] = (char)('0' + rand_r(&seed) % 64);
		publisher->rc = publish(publisher->agent, event, publisher->timeout_ms);
	}
	return NULL;
}

/* CLASS COUNT TIMEOUT */
static int start_publisher(struct holdfast *agent, char **words)
{
	struct publisher *publisher = &publishers[publisher_count++];

	*publisher = (struct publisher){
		.agent = agent, .count = number(words[1]), .timeout_ms = number(words[2])};
	snprintf(publisher->class_name, sizeof(publisher->class_name), "%s", words[0]);
	return -pthread_create(&publisher->thread, NULL, run_publisher, publisher);
}

static int join_publishers(void)
{
	int rc = 0;

	while (publisher_count > 0) {
		pthread_join(publishers[--publisher_count].thread, NULL);
		rc = rc ? rc : publishers[publisher_count].rc;
	}
	return rc;
}

static int open_agent(struct holdfast **agent, char **words)
{
	struct holdfast_options options = {.size = sizeof(options),
					   .types = host_types(words[1]),
					   .log = on_log,
					   .context = agent};

	return holdfast_open(agent, words[0], strcmp(words[1], "none") == 0 ? NULL : &options);
}

/* NAME AGENT ARGUMENT... */
static long obey(char **words)
{
	const char *name = words[0];
	struct holdfast **agent = &agents[number(words[1])];

	if (strcmp(name, "open") == 0)
		return open_agent(agent, words + 2);
	if (strcmp(name, "publish") == 0)
		return publish_one(*agent, words + 2);
	if (strcmp(name, "start") == 0)
		return start_publisher(*agent, words + 2);
	if (strcmp(name, "join") == 0)
		return join_publishers();
	if (strcmp(name, "flush") == 0)
		return holdfast_flush(*agent, number(words[2]));
	if (strcmp(name, "close") == 0)
		return holdfast_close(*agent, number(words[2]));
	if (strcmp(name, "stop") == 0) {
		holdfast_stop(*agent);
		return 0;
	}
	if (strcmp(name, "chdir") == 0)
		return chdir(words[2]);
	if (strcmp(name, "comma") == 0)
		return *localeconv()->decimal_point == ',';
	return strcmp(name, "taken") == 0	? taken
	       : strcmp(name, "confirmed") == 0 ? confirmed
						: cancelled;
}

int main(int argc, char **argv)
{
	struct holdfast_options options = {.size = sizeof(options), .types = host_types("")};
	char *line = NULL;
	size_t capacity = 0;

	setvbuf(stdout, NULL, _IOLBF, 0);
	setlocale(LC_NUMERIC, "");
	if (argc > 1)
		return holdfast_main(argc, argv, &options);
	while (getline(&line, &capacity, stdin) > 0) {
		char *words[MOST_WORDS];
		char *rest = line;
		char none[] = "";

		for (size_t i = 0; i < MOST_WORDS; i++)
			words[i] = rest ? strsep(&rest, "\t\n") : none;
		long rc = obey(words);
		printf("= %ld %s\n", rc, rc < 0 ? holdfast_error() : "");
	}
	free(line);
	return 0;
}
