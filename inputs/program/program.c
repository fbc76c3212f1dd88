/* Takes what a program publishes through the library. The queue is that program's, which
 * answers what is left in it once the spool is closed. */
#include "core/base/log.h"
#include "inputs/program/queue.h"

struct program {
	struct intake *intake;
	struct submission_queue *queue; /* NULL in an agent that no program opened */
};

static const struct setting settings[] = {SETTINGS_END};

static int start(void *self, struct intake *intake, struct err *err)
{
	struct program *program = self;

	program->intake = intake;
	if (!intake->published) {
		log_info("input %s is idle, as no program has opened this agent", intake->id);
		return 0;
	}
	if (intake->published->intake)
		return err_set(err, -EINVAL, "only one input can have the type program");
	program->queue = intake->published;
	queue_attach(program->queue, intake, true);
	return 0;
}

static void resume(void *self)
{
	struct program *program = self;

	if (program->queue)
		queue_resume(program->queue);
}

static void committed(void *self, uint64_t ticket)
{
	struct program *program = self;

	if (program->queue)
		queue_committed(program->queue, ticket);
}

static void stop(void *self)
{
	struct program *program = self;

	if (program->queue) {
		queue_refuse(program->queue, -ESHUTDOWN, "the agent has been stopped");
		queue_detach(program->queue, true);
	}
	intake_closed(program->intake);
}

const struct input_type program_input = {
	.name = "program",
	.summary = "Takes what a program publishes through libholdfast; see holdfast(3).",
	.settings = settings,
	.size = sizeof(struct program),
	.sets_tags = true,
	.names_classes = true,
	.sets_ids = true,
	.start = start,
	.resume = resume,
	.committed = committed,
	.stop = stop,
};
