/* An application that confirms a payment only once its record is on disk.
 *
 *	cc -o payments payments.c -pthread $(pkg-config --cflags --libs holdfast)
 *	printf '1001 250\n1002 1999\n' | ./payments payments.yml
 *
 * Each line is an order's number and its price in cents. Four tills take them at once, and their
 * records share commits. */
#include <holdfast.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

enum { TILLS = 4, PATIENCE_MS = 5000 };

struct receipt {
	sem_t answered;
	int status;
};

static void on_committed(void *context, int status)
{
	struct receipt *receipt = context;

	receipt->status = status;
	sem_post(&receipt->answered);
}

static void pay(struct holdfast *agent, unsigned long order, unsigned long cents)
{
	struct receipt receipt;
	char json[128];
	int length = snprintf(json, sizeof(json), "{\"order\":%lu,\"cents\":%lu}", order, cents);
	struct holdfast_event event = {.size = sizeof(event),
				       .data = json,
				       .length = (size_t)length,
				       .flags = HOLDFAST_JSON,
				       .tag = "payment",
				       .class_name = "audit",
				       .committed = on_committed,
				       .context = &receipt};

	sem_init(&receipt.answered, 0, 0);
	if (holdfast_publish(agent, &event, PATIENCE_MS) != 0) {
		printf("declined %lu: %s\n", order, holdfast_error());
	} else {
		while (sem_wait(&receipt.answered) != 0)
			continue;
		printf("%s %lu\n", receipt.status == 0 ? "paid" : "unconfirmed", order);
	}
	fflush(stdout);
	sem_destroy(&receipt.answered);
}

static void *run_till(void *agent)
{
	for (char line[64], *rest; fgets(line, sizeof(line), stdin);) {
		unsigned long order = strtoul(line, &rest, 10);

		pay(agent, order, strtoul(rest, NULL, 10));
	}
	return NULL;
}

static void on_log(void *context, int level, const char *message)
{
	if (level <= HOLDFAST_LOG_WARNING)
		fprintf(stderr, "payments: %s\n", message);
}

static int complain(void)
{
	fprintf(stderr, "payments: %s\n", holdfast_error());
	return 1;
}

int main(int argc, char **argv)
{
	const struct holdfast_options options = {.size = sizeof(options), .log = on_log};
	struct holdfast *agent;
	pthread_t tills[TILLS];
	int count = 0;

	if (holdfast_open(&agent, argc > 1 ? argv[1] : "payments.yml", &options) != 0)
		return complain();
	while (count < TILLS && pthread_create(&tills[count], NULL, run_till, agent) == 0)
		count++;
	while (count > 0)
		pthread_join(tills[--count], NULL);
	return holdfast_close(agent, PATIENCE_MS) == 0 ? 0 : complain();
}
