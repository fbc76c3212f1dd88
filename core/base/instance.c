#include "core/base/instance.h"

#include <locale.h>
#include <poll.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct frame {
	struct instance *instance;
	struct err *err;
	volatile int rc;
	jmp_buf exit;
};

static struct instance command = {.log_threshold = LOG_LEVEL_WARNING, .references = 1};
static _Thread_local struct frame *innermost;

struct instance *instance_current(void)
{
	return innermost ? innermost->instance : &command;
}

struct instance *instance_retain(struct instance *instance)
{
	instance->references++;
	return instance;
}

void instance_release(struct instance *instance)
{
	if (--instance->references == 0)
		instance->release(instance);
}

int instance_run(struct instance *instance, instance_work_fn work, void *data, struct err *err)
{
	struct frame *outer = innermost;
	struct frame frame;
	/* The program's locale may have a decimal comma. This one needs no memory. */
	locale_t previous = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));

	frame.instance = instance;
	frame.err = err;
	innermost = &frame;
	if (setjmp(frame.exit) == 0)
		frame.rc = work(data, err);
	innermost = outer;
	freelocale(uselocale(previous));
	return frame.rc;
}

void instance_fail(int code, const char *reason)
{
	if (instance_current()->is_guest) {
		innermost->rc = err_set(innermost->err, code, "%s", reason);
		longjmp(innermost->exit, 1);
	}
	/* Nobody may be reading. */
	if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 1000) > 0)
		fprintf(stderr, "holdfast: %s; stopping. A restart resumes from the last commit\n",
			reason);
	_exit(EXIT_FAILURE);
}
