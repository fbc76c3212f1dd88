/* A program's input runs on a thread of its own, so it may block. It reaches the loop through a
 * queue, which keeps its events and positions in order. */
#include "inputs/registry.h"
#include "library/custom.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#define STOPPING "the input is to stop"

enum { STOP_PATIENCE_MS = 1000, LONGEST_POSITION = 4096 };

/* Lives as long as its component. */
struct custom_input {
	LIST_ENTRY(custom_input) in_running;
	struct holdfast_component *component;
	struct intake *intake;
	struct submission_queue queue;
	const char *position;
	int stop_fd;
	struct blocking_job *job; /* until `run` has returned or is abandoned */
	bool is_stopping;
	int rc; /* of `run` */
	struct err failure;
};

static _Thread_local LIST_HEAD(, custom_input) running;

static int check(void *self, struct conf_node *node, struct err *err)
{
	const struct input_type *type;
	int rc = input_type_find(&type, conf_find(node, "type"), err);

	return rc != 0 ? rc : component_prepare(self, custom_type_of(type), node, err);
}

static struct custom_input *input_of(void *self)
{
	return ((struct custom_self *)self)->component->input;
}

static void run_off_loop(void *self)
{
	struct custom_input *input = self;
	struct holdfast_component *component = input->component;
	struct err ignored;

	call_out_begin();
	input->rc = call_out_end(component->type->given.run(component), &input->failure);
	queue_flush(&input->queue, HOLDFAST_FOREVER, &ignored); /* it has not ended before that */
	component_end_call(component);
}

static void on_returned(void *self, int rc)
{
	struct custom_input *input = self;

	input->job = NULL;
	if (rc != 0 && rc != -ETIMEDOUT)
		input->rc = blocking_job_failure(&input->failure);
	if (rc == -ETIMEDOUT)
		log_warn("input %s has not returned within a second of its stop",
			 input->intake->id);
	else if (!input->is_stopping || (input->rc < 0 && input->rc != -ESHUTDOWN))
		intake_ended(input->intake, input->rc < 0 ? &input->failure : NULL);
	if (input->is_stopping)
		intake_closed(input->intake);
}

static void leave_to_component(void *self)
{
}

static void free_input(void *self)
{
	struct custom_input *input = self;

	if (input->stop_fd >= 0)
		close(input->stop_fd);
	queue_destroy(&input->queue);
}

static int start(void *self, struct intake *intake, struct err *err)
{
	static const struct blocking_job_ops ops = {run_off_loop, on_returned,
						    .discard = leave_to_component};
	struct holdfast_component *component = ((struct custom_self *)self)->component;
	struct custom_input *input = ARENA_NEW(&component->arena, struct custom_input);
	struct str position = queue_saved_position(intake);

	component->input = input;
	input->component = component;
	input->intake = intake;
	input->position = position.ptr ? arena_copy(&component->arena, position).ptr : NULL;
	queue_init(&input->queue);
	queue_attach(&input->queue, intake, false);
	arena_defer(&component->arena, free_input, input);
	input->stop_fd = eventfd(0, EFD_CLOEXEC);
	LIST_INSERT_HEAD(&running, input, in_running);
	if (input->stop_fd < 0)
		return err_errno(err, "make a descriptor");
	input->job = component_start_call(component, intake->loop, &ops, input);
	return 0;
}

static void resume(void *self)
{
	queue_resume(&input_of(self)->queue);
}

static void committed(void *self, uint64_t ticket)
{
	queue_committed(&input_of(self)->queue, ticket);
}

static void ask_to_return(struct custom_input *input)
{
	queue_refuse(&input->queue, -ESHUTDOWN, STOPPING);
	eventfd_write(input->stop_fd, 1);
}

static void stop(void *self)
{
	struct custom_input *input = input_of(self);

	input->is_stopping = true;
	ask_to_return(input);
	/* Without positions, what is left out now could not be read again. */
	queue_detach(&input->queue, input->position || input->queue.has_saved_position);
	queue_cancel(&input->queue);
	LIST_REMOVE(input, in_running);
	if (input->job)
		blocking_job_abandon_after(input->job, STOP_PATIENCE_MS);
	else
		intake_closed(input->intake);
}

void custom_inputs_abandon(void)
{
	struct custom_input *input;

	LIST_FOREACH (input, &running, in_running) {
		ask_to_return(input);
		queue_cancel(&input->queue);
	}
}

void custom_input_describe(struct custom_type *type)
{
	type->input = (struct input_type){
		.name = type->given.name,
		.summary = type->given.summary,
		.settings = type->settings,
		.size = type->self_size,
		.has_end = type->given.flags & HOLDFAST_ENDS,
		.sets_tags = true,
		.names_classes = true,
		.check = check,
		.start = start,
		.resume = resume,
		.committed = committed,
		.stop = stop,
	};
}

static int refuse_caller(void)
{
	return holdfast_fail(-EINVAL, "this call is for an input that runs");
}

struct emission {
	struct custom_input *input;
	const struct holdfast_event *event;
	const char *position;
};

static int emit(void *data, struct err *err)
{
	const struct emission *emission = data;
	struct queue_entry entry = {0};
	int rc = emission->event ? call_read_event(&entry, emission->event, err) : 0;

	if (emission->position)
		entry.position = str_from(emission->position);
	if (entry.position.len > LONGEST_POSITION)
		return err_set(err, -EINVAL, "a position is longer than %d bytes",
			       LONGEST_POSITION);
	return rc != 0 ? rc : queue_put(&emission->input->queue, &entry, HOLDFAST_FOREVER, err);
}

int holdfast_emit(struct holdfast_component *input, const struct holdfast_event *event,
		  const char *position)
{
	if (!input->input)
		return refuse_caller();
	return call_in(input->instance, emit, &(struct emission){input->input, event, position});
}

const char *holdfast_position(const struct holdfast_component *input)
{
	return input->input ? input->input->position : NULL;
}

int holdfast_wait(struct holdfast_component *input, int fd, int timeout_ms)
{
	if (!input->input)
		return refuse_caller();

	struct pollfd polled[] = {{input->input->stop_fd, POLLIN, 0}, {fd, POLLIN, 0}};
	struct err err;
	int ready;

	while ((ready = poll(polled, ARRAY_SIZE(polled), timeout_ms)) < 0)
		if (errno != EINTR)
			return call_result(err_errno(&err, "poll"), &err);
	return polled[0].revents ? holdfast_fail(-ESHUTDOWN, STOPPING) : ready;
}
