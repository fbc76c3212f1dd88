#include "test/system/library/host_types.h"

#include "library/holdfast.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct holdfast_setting settings[] = {
	{"path", HOLDFAST_TEXT, NULL, "A file."},
	{"token", HOLDFAST_TEXT | HOLDFAST_SECRET, NULL, NULL},
	{"refuse", HOLDFAST_BOOL, "false", NULL},
	{"count", HOLDFAST_COUNT, "3", NULL},
	{"size", HOLDFAST_SIZE, "2KiB", NULL},
	{"pause", HOLDFAST_DURATION, "2m", NULL},
	{0}};

static int prepare(struct holdfast_component *component)
{
	if (holdfast_number(component, "refuse"))
		return holdfast_fail(
			-EINVAL, "refused with %" PRIu64 " %" PRIu64 " %" PRIu64 " %s",
			holdfast_number(component, "count"), holdfast_number(component, "size"),
			holdfast_number(component, "pause"), holdfast_text(component, "token"));
	printf("prepared %s\n", (const char *)holdfast_context(component));
	return 0;
}

static void release(struct holdfast_component *component)
{
	printf("released %s\n", (const char *)holdfast_context(component));
}

/* Emits each byte of a file or named pipe, up to a `!`, which is a failure. */
static int read_bytes(struct holdfast_component *input)
{
	int fd = open(holdfast_text(input, "path"), O_RDWR | O_CLOEXEC);
	char byte;
	struct holdfast_event event = {.size = sizeof(event), .data = &byte, .length = 1};
	int rc = fd < 0 ? -errno : 0;

	printf("position %s\n", holdfast_position(input) ? holdfast_position(input) : "none");
	while (rc == 0 && (rc = holdfast_wait(input, fd, HOLDFAST_FOREVER)) == 1) {
		if (read(fd, &byte, 1) != 1)
			break;
		rc = byte == '!'
			     ? holdfast_fail(-EIO, "the sensor broke")
			     : holdfast_emit(input, byte == '.' ? NULL : &event, (char[]){byte, 0});
	}
	if (fd >= 0)
		close(fd);
	return rc == 1 ? 0 : rc;
}

static int edit(struct holdfast_component *processor, struct holdfast_record *record)
{
	const char *message = holdfast_get(record, "message", 0, NULL);
	const char *user = holdfast_get(record, "user", HOLDFAST_JSON, NULL);
	int *seen = holdfast_state(processor);
	char text[64];

	snprintf(text, sizeof(text), "[%d,%d,%d,%d]", ++*seen,
		 holdfast_set(record, "@tag", 0, "t", 1),
		 holdfast_set(record, "bad", HOLDFAST_JSON, "{", 1), holdfast_reject(record, "no"));
	holdfast_set(record, "seen", HOLDFAST_JSON, text, strlen(text));
	if (user)
		holdfast_set(record, "was.user", 0, user, strlen(user));
	holdfast_set(record, "user", 0, NULL, 0);
	if (message && strcmp(message, "drop") == 0)
		return HOLDFAST_DROP;
	return message && strcmp(message, "fail") == 0 ? holdfast_fail(-EINVAL, "as asked") : 0;
}

/* Prints the events if it can open a file. A named pipe without a writer makes it hang. */
static int print_past_gate(struct holdfast_component *output,
			   struct holdfast_record *const *records, size_t count)
{
	int fd = open(holdfast_text(output, "path"), O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return holdfast_fail(-errno, "no way in with %s", holdfast_text(output, "token"));
	close(fd);
	for (size_t i = 0; i < count; i++) {
		const char *message = holdfast_get(records[i], "message", 0, NULL);

		if (message && strcmp(message, "poison") == 0)
			holdfast_reject(records[i], "it is poison");
		else
			printf("sent %s %d %s\n", holdfast_get(records[i], "@tag", 0, NULL),
			       holdfast_set(records[i], "a", 0, "", 0),
			       holdfast_get(records[i], NULL, 0, NULL));
	}
	return 0;
}

#define TYPE(type_name, ...)                                                 \
	(&(const struct holdfast_type){.size = sizeof(struct holdfast_type), \
				       .name = (type_name),                  \
				       .settings = settings,                 \
				       .state_size = sizeof(int),            \
				       .context = (char[]){type_name},       \
				       .prepare = prepare,                   \
				       .release = release,                   \
				       __VA_ARGS__})

static const struct holdfast_type *const sound[] = {
	TYPE("bytes", .run = read_bytes, .flags = HOLDFAST_ENDS, .summary = "Reads bytes."),
	TYPE("edit", .process = edit), TYPE("uppercase", .process = edit),
	TYPE("gate", .send = print_past_gate), NULL};

static const struct {
	const char *fault;
	const struct holdfast_type *const types[3];
} faulty[] = {
	{"twice", {TYPE("a", .process = edit), TYPE("a", .process = edit)}},
	{"both", {TYPE("a", .process = edit, .send = print_past_gate)}},
	{"name", {TYPE("a.b", .process = edit)}},
	{"size", {&(const struct holdfast_type){.name = "a", .process = edit}}},
};

const struct holdfast_type *const *host_types(const char *fault)
{
	for (size_t i = 0; i < sizeof(faulty) / sizeof(*faulty); i++)
		if (strcmp(faulty[i].fault, fault) == 0)
			return faulty[i].types;
	return sound;
}
