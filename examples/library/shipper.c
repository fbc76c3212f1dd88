/* A shipper with all of Holdfast's commands, and an input, a processor and an output of its own.
 *
 *	cc -o shipper shipper.c $(pkg-config --cflags --libs holdfast)
 *	./shipper run -c shipper.yml --once */
#include <holdfast.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The number is the event and its position, so a restart neither skips nor repeats one. */
static int count(struct holdfast_component *input)
{
	const char *position = holdfast_position(input);
	unsigned long long number = position ? strtoull(position, NULL, 10) : 0;
	char text[24];
	struct holdfast_event event = {.size = sizeof(event), .data = text};
	int rc = 0;

	while (rc == 0 && number < holdfast_number(input, "to")) {
		event.length = (size_t)snprintf(text, sizeof(text), "%llu", ++number);
		rc = holdfast_emit(input, &event, text);
		if (rc == 0)
			rc = holdfast_wait(input, -1, (int)holdfast_number(input, "pause"));
	}
	return rc;
}

static int add_parity(struct holdfast_component *processor, struct holdfast_record *record)
{
	size_t length;
	const char *number = holdfast_get(record, "message", 0, &length);

	if (length == 0)
		return holdfast_fail(-EINVAL, "there is no message");
	return number[length - 1] % 2 ? holdfast_set(record, "parity", 0, "odd", 3)
				      : holdfast_set(record, "parity", 0, "even", 4);
}

static int append(struct holdfast_component *output, struct holdfast_record *const *records,
		  size_t record_count)
{
	int fd = open(holdfast_text(output, "path"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC,
		      0600);
	int rc = fd < 0 ? -errno : 0;

	for (size_t i = 0; rc == 0 && i < record_count; i++) {
		const char *number = holdfast_get(records[i], "message", 0, NULL);
		const char *parity = holdfast_get(records[i], "parity", 0, NULL);

		if (!number || !parity)
			rc = holdfast_reject(records[i], "it is not a number with a parity");
		else if (dprintf(fd, "%s is %s\n", number, parity) < 0)
			rc = -errno;
	}
	if (rc == 0 && fsync(fd) != 0)
		rc = -errno;
	if (fd >= 0)
		close(fd);
	return rc;
}

static const struct holdfast_setting counter_settings[] = {
	{"to", HOLDFAST_COUNT, "10", "The last number."},
	{"pause", HOLDFAST_DURATION, "0s", "How long to wait after each."},
	{0}};
static const struct holdfast_setting ledger_settings[] = {
	{"path", HOLDFAST_TEXT | HOLDFAST_REQUIRED, NULL, "The file to append to."}, {0}};

static const struct holdfast_type counter = {.size = sizeof(counter),
					     .name = "counter",
					     .summary = "Counts from 1.",
					     .settings = counter_settings,
					     .flags = HOLDFAST_ENDS,
					     .run = count};
static const struct holdfast_type parity = {
	.size = sizeof(parity), .name = "parity", .process = add_parity};
static const struct holdfast_type ledger = {
	.size = sizeof(ledger), .name = "ledger", .settings = ledger_settings, .send = append};

int main(int argc, char **argv)
{
	const struct holdfast_type *const types[] = {&counter, &parity, &ledger, NULL};
	const struct holdfast_options options = {.size = sizeof(options), .types = types};

	return holdfast_main(argc, argv, &options);
}
