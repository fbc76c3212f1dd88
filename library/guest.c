/* An agent inside another program: a thread that reads the configuration and runs the loop, and the
 * queue by which the program's threads reach it. */
#include "agent/config/config_file.h"
#include "agent/run/agent.h"
#include "core/base/blocking_job.h"
#include "core/base/secret.h"
#include "core/net/address.h"
#include "library/custom.h"
#include "library/types.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Freed with the instance's last reference, which an abandoned job may hold. */
struct holdfast {
	struct instance instance;
	struct agent_guest guest;
	struct custom_types types;
	struct submission_queue queue;
	pthread_t thread;
	const char *path; /* the caller's, so only until holdfast_open returns */

	pthread_rwlock_t log_lock; /* lets holdfast_close take options.log away */
	struct holdfast_options options;

	sem_t opened; /* posted once it runs, or has ended */
	atomic_bool has_started;
	uint64_t shutdown_timeout_ms;
	bool has_failed;
	bool has_lost_input; /* one of them ended with a failure */
};

_Static_assert((int)HOLDFAST_LOG_ERROR == LOG_LEVEL_ERROR &&
		       (int)HOLDFAST_LOG_DEBUG == LOG_LEVEL_DEBUG,
	       "levels are passed on as they are");

static void on_log(struct instance *instance, enum log_level level, const char *message)
{
	struct holdfast *self = CONTAINER_OF(instance, struct holdfast, instance);

	pthread_rwlock_rdlock(&self->log_lock);
	if (self->options.log)
		self->options.log(self->options.context, (int)level, message);
	pthread_rwlock_unlock(&self->log_lock);
}

static void on_started(struct agent_guest *guest)
{
	struct holdfast *self = CONTAINER_OF(guest, struct holdfast, guest);

	self->has_started = true;
	sem_post(&self->opened);
}

static void on_failed(struct agent_guest *guest, int code, const struct err *err)
{
	struct buf masked = {0};

	CONTAINER_OF(guest, struct holdfast, guest)->has_failed = true;
	secret_add_masked(&masked, str_from(err->text));
	/* These would tell the program that it may try again, or that nothing is wrong. */
	bool is_misleading = code == -EAGAIN || code == -ETIMEDOUT || code == -ESHUTDOWN;
	queue_refuse(guest->published, is_misleading ? -EIO : code, buf_cstr(&masked));
	buf_free(&masked);
}

static void add_program_input(struct conf_node *root)
{
	struct conf_node *inputs = conf_reach(root, "inputs");

	if (!inputs || (inputs->kind != CONF_NULL && inputs->kind != CONF_LIST))
		return; /* which loading refuses */
	CONF_EACH (input, inputs)
		if (conf_text(input, "type") && strcmp(conf_text(input, "type"), "program") == 0)
			return;
	conf_set(conf_reach(conf_append(inputs), "type"), "program");
}

static int anchor_path(struct conf_node *section, struct err *err)
{
	struct conf_node *node = conf_find(section, "path");

	if (!node || node->kind != CONF_SCALAR || *node->text == '/' || !*node->text)
		return 0;

	char *folder = getcwd(NULL, 0);
	if (!folder)
		return err_errno(err, "find the working directory");
	conf_set(node, arena_printf(node->arena, "%s/%s", folder, node->text));
	free(folder);
	return 0;
}

/* The program may change its working directory, and what is written must not follow it. */
static int anchor_paths(struct conf_node *root, struct err *err)
{
	int rc = anchor_path(conf_find(root, "spool"), err);

	CONF_EACH (output, conf_find(root, "outputs"))
		if (rc == 0 && conf_text(output, "type") &&
		    strcmp(conf_text(output, "type"), "file") == 0)
			rc = anchor_path(output, err);
	return rc;
}

static int check_config(const struct config *config, struct err *err)
{
	if (config->reloads_on_change)
		return conf_error(conf_at(config->root, "reload"), err,
				  "an agent inside a program does not reload; close and open it");
	for (size_t i = 0; i < config->input_count; i++)
		if (strcmp(config->inputs[i].type->name, "program") == 0)
			return 0;
	return conf_error(conf_at(config->root, "inputs"), err,
			  "the input of type program cannot be disabled");
}

static int read_config(struct config **config, struct holdfast *self, struct err *err)
{
	struct arena scratch = {0};
	struct conf_node *tree;
	int rc = custom_types_install(&self->types, self->options.types, err);

	if (rc == 0)
		rc = config_file_read(&tree, &scratch, self->path, err);
	if (rc == 0)
		rc = anchor_paths(tree, err);
	if (rc == 0) {
		add_program_input(tree);
		rc = config_from_tree(config, tree, self->path, err);
	}
	arena_free(&scratch);
	return rc != 0 ? rc : check_config(*config, err);
}

static int serve(void *data, struct err *err)
{
	struct holdfast *self = data;
	struct agent_options options = {.is_service = true, .guest = &self->guest};
	struct agent_totals totals;
	struct config *config = NULL;
	int rc = read_config(&config, self, err);

	if (rc != 0) {
		on_failed(&self->guest, rc, err);
	} else {
		self->shutdown_timeout_ms = config->shutdown_timeout_ms;
		self->has_lost_input = !agent_run(config, &options, &totals);
	}
	/* The spool's last commit is not announced, but would have failed aloud. */
	if (!self->has_failed)
		queue_committed(&self->queue, UINT64_MAX);
	config_release(config);
	return 0;
}

static int answer_the_rest(void *data, struct err *err)
{
	struct holdfast *self = data;

	if (*err->text)
		on_log(&self->instance, LOG_LEVEL_ERROR, err->text);
	custom_inputs_abandon();
	queue_cancel(&self->queue);
	return 0;
}

static void *run_thread(void *data)
{
	struct holdfast *self = data;
	struct err err;
	int rc = instance_run(&self->instance, serve, self, &err);

	if (rc != 0)
		queue_refuse(&self->queue, err_prefix(&err, rc, "the agent has stopped"), err.text);
	else
		err.text[0] = '\0';
	instance_run(&self->instance, answer_the_rest, self, &err);
	sem_post(&self->opened);
	return NULL;
}

/* Threads inherit the mask. So the program's handlers never run on one of the agent's, and SIGPIPE
 * and SIGXFSZ become errors of the write that caused them. A crash still reaches its handler. */
static int start_thread(struct holdfast *self, struct err *err)
{
	static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
	sigset_t blocked;
	sigset_t before;

	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	int rc = pthread_create(&self->thread, NULL, run_thread, self);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return rc == 0 ? 0 : blocking_job_failure(err);
}

static void free_guest(struct instance *instance)
{
	struct holdfast *self = CONTAINER_OF(instance, struct holdfast, instance);

	if (self->guest.agent)
		agent_abandon(self->guest.agent);
	if (self->guest.close_fd >= 0)
		close(self->guest.close_fd);
	address_close_bound(instance);
	secret_forget_all(instance);
	custom_types_free(&self->types);
	queue_destroy(&self->queue);
	pthread_rwlock_destroy(&self->log_lock);
	sem_destroy(&self->opened);
	free(self);
}

static struct holdfast *new_guest(const char *path, const struct holdfast_options *options)
{
	struct holdfast *self = malloc(sizeof(*self));

	if (!self)
		return NULL;
	*self = (struct holdfast){
		.instance = {.is_guest = true,
			     .log_threshold = LOG_LEVEL_WARNING,
			     .references = 1,
			     .log = on_log,
			     .release = free_guest},
		.guest = {.published = &self->queue,
			  .close_fd = eventfd(0, EFD_CLOEXEC),
			  .started = on_started,
			  .failed = on_failed},
		.types = CUSTOM_TYPES_NONE,
		.path = path,
		.log_lock = PTHREAD_RWLOCK_INITIALIZER,
		.options = *options,
	};
	queue_init(&self->queue);
	sem_init(&self->opened, 0, 0);
	return self;
}

/* Waits until nothing of the program's runs any more, and returns how the agent ended. */
static int join(struct holdfast *self, struct err *err)
{
	pthread_join(self->thread, NULL);
	running_calls_await(&self->types.calls);
	pthread_rwlock_wrlock(&self->log_lock);
	self->options.log = NULL;
	pthread_rwlock_unlock(&self->log_lock);

	int rc = queue_flush(&self->queue, 0, err);
	if (rc == 0 && self->has_lost_input)
		return err_set(err, -EIO, "an input has failed; the log says why");
	return rc;
}

static int open_guest(struct holdfast **agent, const char *path,
		      const struct holdfast_options *given, struct err *err)
{
	struct holdfast_options options;
	int rc = call_read_options(&options, given, err);

	if (rc != 0)
		return rc;
	if (!path)
		return err_set(err, -EINVAL, "no configuration is named");
	/* A file of the spool could take its number, and be written to as a log. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			return err_set(err, -EBADF,
				       "descriptor %d is closed; open /dev/null in its place", fd);

	struct holdfast *self = new_guest(path, &options);
	if (!self)
		return err_set(err, -ENOMEM, "out of memory");
	rc = self->guest.close_fd < 0 ? err_errno(err, "make a descriptor")
				      : start_thread(self, err);
	while (rc == 0 && sem_wait(&self->opened) != 0)
		continue;
	if (rc == 0 && !self->has_started)
		rc = join(self, err);
	if (rc == 0)
		*agent = self;
	else
		instance_release(&self->instance);
	return rc;
}

int holdfast_open(struct holdfast **agent, const char *path, const struct holdfast_options *options)
{
	struct err err;

	*agent = NULL;
	return call_result(open_guest(agent, path, options, &err), &err);
}

struct publication {
	struct holdfast *agent;
	const struct holdfast_event *event;
	int timeout_ms;
};

static int publish(void *data, struct err *err)
{
	const struct publication *call = data;
	struct queue_entry entry = {0};
	int rc = call_read_event(&entry, call->event, err);

	return rc != 0 ? rc : queue_put(&call->agent->queue, &entry, call->timeout_ms, err);
}

int holdfast_publish(struct holdfast *agent, const struct holdfast_event *event, int timeout_ms)
{
	return call_in(&agent->instance, publish, &(struct publication){agent, event, timeout_ms});
}

static int flush(void *data, struct err *err)
{
	const struct publication *call = data;

	return queue_flush(&call->agent->queue, call->timeout_ms, err);
}

int holdfast_flush(struct holdfast *agent, int timeout_ms)
{
	return call_in(&agent->instance, flush, &(struct publication){agent, NULL, timeout_ms});
}

void holdfast_stop(struct holdfast *agent)
{
	queue_refuse(&agent->queue, -ESHUTDOWN, "the agent has been stopped");
}

/* What is queued gets room as any event does, so that closing often cannot overfill a class. */
static int close_guest(struct holdfast *self, int timeout_ms, struct err *err)
{
	uint64_t began_ms = clock_monotonic_ms();
	uint64_t limit_ms = timeout_ms < 0 ? UINT64_MAX : (uint64_t)timeout_ms;
	uint64_t patience_ms = MAX(limit_ms, self->shutdown_timeout_ms);

	holdfast_stop(self);
	queue_flush(&self->queue, patience_ms > INT_MAX ? HOLDFAST_FOREVER : (int)patience_ms, err);

	uint64_t spent_ms = clock_monotonic_ms() - began_ms;
	self->guest.deliver_ms = limit_ms - MIN(spent_ms, limit_ms);
	eventfd_write(self->guest.close_fd, 1);
	int rc = join(self, err);
	instance_release(&self->instance);
	return rc;
}

int holdfast_close(struct holdfast *agent, int timeout_ms)
{
	struct err err;

	if (!agent)
		return 0;
	if (instance_current() == &agent->instance)
		return holdfast_fail(-EDEADLK, "an agent cannot be closed from its own callback");
	return call_result(close_guest(agent, timeout_ms, &err), &err);
}
