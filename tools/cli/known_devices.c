#include "tools/cli/known_devices.h"

#include "agent/config/config.h"
#include "core/base/report.h"
#include "tools/cli/inspect.h"

struct saved_input {
	struct intake intake;
	const struct spool_view *view;
	const char *owner;
	struct device_table table;
};

struct reading {
	struct arena *arena;
	struct spool_view *view;
	const char *name;
	known_devices devices;
	size_t inputs;
	struct err err;
};

static void restore(struct intake *intake, position_fn visit, void *context)
{
	const struct saved_input *input = CONTAINER_OF(intake, struct saved_input, intake);

	spool_view_each_state(input->view, input->owner, visit, context);
}

static struct str load(struct intake *intake, struct str key)
{
	const struct saved_input *input = CONTAINER_OF(intake, struct saved_input, intake);

	return spool_view_state(input->view, input->owner, key);
}

static void release_table(void *table)
{
	device_table_close(table);
}

static int read_input(void *context, const char *owner)
{
	static const struct intake_ops ops = {.load = load, .restore = restore};
	struct reading *reading = context;
	struct saved_input *input = ARENA_NEW(reading->arena, struct saved_input);
	const struct map *devices = &input->table.devices;

	input->view = reading->view;
	input->owner = owner;
	input->intake = (struct intake){.ops = &ops, .id = owner + strlen(INPUT_STATE_PREFIX)};
	int rc = device_table_open(&input->table, &input->intake, 0, &reading->err);
	arena_defer(reading->arena, release_table, &input->table);
	if (rc != 0)
		return err_prefix(&reading->err, rc, "input %s", input->intake.id);
	reading->inputs++;
	for (const struct map_entry *next = NULL; (next = map_next(devices, next));)
		if (!device_is_forgotten(next->value) &&
		    (!reading->name || str_equal(next->key, str_from(reading->name))))
			*array_add(&reading->devices) =
				(struct known_device){next->value, &input->intake};
	return 0;
}

static int compare_devices(const void *a, const void *b)
{
	const struct known_device *first = a;
	const struct known_device *second = b;
	int order = strcmp(first->device->name.ptr, second->device->name.ptr);

	return order ? order : strcmp(first->intake->id, second->intake->id);
}

static void release_reading(void *released)
{
	struct reading *reading = released;

	free(reading->devices.items);
	spool_view_close(reading->view);
}

/* The table of a new input is on disk only after the agent's next commit. */
static bool has_running_input(const struct spool_config *config)
{
	cJSON *status = NULL;
	struct err ignored;
	bool is_found = false;

	if (status_fetch(config, &status, &ignored) == 0)
		REPORT_EACH (input, status, "inputs")
			is_found = is_found || report_get(input, "known_devices");
	cJSON_Delete(status);
	return is_found;
}

static int read_devices(struct reading *reading, const struct spool_config *config)
{
	struct err *err = &reading->err;
	int rc = spool_view_open_with_states(&reading->view, config, err);

	if (rc == 0)
		rc = spool_view_each_owner(reading->view, DEVICE_TABLE_KEY, read_input, reading);
	if (rc != 0)
		return rc;
	if (reading->inputs == 0 && !has_running_input(config))
		return err_set(err, -ENOENT,
			       "no input of type holdfast has run with the spool %s; give the "
			       "configuration of the agent that the devices send to",
			       config->path);
	if (reading->name && reading->devices.count == 0)
		return err_set(err, -ENOENT,
			       "no device \"%.255s\" has sent here; `holdfast devices` lists them",
			       reading->name);
	if (reading->devices.count > 0)
		qsort(reading->devices.items, reading->devices.count, sizeof(struct known_device),
		      compare_devices);
	return 0;
}

enum exit_status known_devices_read(const struct spool_choice *where, const char *name,
				    struct arena *arena, known_devices **devices)
{
	struct reading *reading = ARENA_NEW(arena, struct reading);
	struct spool_config config;

	*reading = (struct reading){.arena = arena, .name = name};
	*devices = &reading->devices;
	arena_defer(arena, release_reading, reading);
	if (command_choose_spool(where, arena, &config, &reading->err) != 0)
		return command_fail(EXIT_USAGE, &reading->err);

	int rc = read_devices(reading, &config);
	return rc == 0 ? EXIT_DONE : spool_fail(rc, &config, &reading->err);
}
