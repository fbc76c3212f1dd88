#include "library/call.h"

#include "core/base/version.h"

#include <stdarg.h>
#include <stdio.h>

enum { LARGEST_STRUCT = 4096 };

static _Thread_local struct err latest_error;

const char *holdfast_version(void)
{
	return HOLDFAST_VERSION;
}

const char *holdfast_error(void)
{
	return latest_error.text;
}

int holdfast_fail(int code, const char *format, ...)
{
	struct err err; /* a copy, as holdfast_error() may be among the arguments */
	va_list args;

	va_start(args, format);
	vsnprintf(err.text, sizeof(err.text), format, args);
	va_end(args);
	latest_error = err;
	return code;
}

int call_result(int code, const struct err *err)
{
	if (code < 0)
		latest_error = *err;
	return code;
}

int call_in(struct instance *instance, instance_work_fn work, void *data)
{
	struct err err;
	int cancelling;

	/* A thread that was cancelled while it waited would keep a lock. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
	int rc = instance_run(instance, work, data, &err);
	pthread_setcancelstate(cancelling, NULL);
	return call_result(rc, &err);
}

void call_out_begin(void)
{
	latest_error.text[0] = '\0';
}

int call_out_end(int rc, struct err *err)
{
	if (rc < 0)
		err_set(err, rc, "%s", *latest_error.text ? latest_error.text : strerror(-rc));
	return rc;
}

int call_read_struct(void *ours, size_t our_size, size_t first_size, const void *given,
		     const char *name, struct err *err)
{
	size_t size = given ? *(const size_t *)given : 0;

	memset(ours, 0, our_size);
	if (size < first_size || size > LARGEST_STRUCT)
		return err_set(err, -EINVAL, "give a struct %s whose `size` is its sizeof", name);
	for (size_t i = our_size; i < size; i++)
		if (((const char *)given)[i])
			return err_set(
				err, -ENOTSUP,
				"struct %s has a member set that libholdfast " HOLDFAST_VERSION
				" does not know",
				name);
	memcpy(ours, given, MIN(size, our_size));
	return 0;
}

int call_read_options(struct holdfast_options *options, const struct holdfast_options *given,
		      struct err *err)
{
	*options = (struct holdfast_options){0};
	return given ? CALL_READ_STRUCT(options, given, holdfast_options, context, err) : 0;
}

int call_check_flags(unsigned long flags, unsigned long known, struct err *err)
{
	if ((flags & ~known) == 0)
		return 0;
	return err_set(err, -ENOTSUP,
		       "libholdfast " HOLDFAST_VERSION " does not know the flag %#lx",
		       flags & ~known);
}

int call_read_event(struct queue_entry *entry, const struct holdfast_event *given, struct err *err)
{
	struct holdfast_event event;
	int rc = CALL_READ_STRUCT(&event, given, holdfast_event, context, err);

	if (rc != 0)
		return rc;
	if (!event.data)
		return err_set(err, -EINVAL, "the event has no data");
	entry->submission = (struct submission){.content = str_of(event.data, event.length),
						.is_json = event.flags & HOLDFAST_JSON,
						.tag = str_from(event.tag ? event.tag : ""),
						.class_name = event.class_name,
						.time_ns = event.time_ns};
	entry->answer = event.committed;
	entry->context = event.context;
	return call_check_flags(event.flags, HOLDFAST_JSON, err);
}
