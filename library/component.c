#include "library/component.h"

enum { KIND_MASK = 0xff, LONGEST_SETTING_NAME = 100 };

static const struct setting_kind *const kinds[] = {
	[HOLDFAST_TEXT] = &as_text,	    [HOLDFAST_BOOL] = &as_bool,
	[HOLDFAST_COUNT] = &as_count,	    [HOLDFAST_SIZE] = &as_size,
	[HOLDFAST_DURATION] = &as_duration,
};

int custom_type_read_settings(struct custom_type *type, struct arena *arena, struct err *err)
{
	const struct holdfast_setting *given = type->given.settings;
	size_t count = 0;

	while (given && given[count].name)
		count++;
	struct setting *table = arena_array(arena, count + 1, sizeof(*table));
	for (size_t i = 0; i < count; i++) {
		unsigned kind = given[i].kind & KIND_MASK;

		if (!*given[i].name || strlen(given[i].name) > LONGEST_SETTING_NAME)
			return err_set(err, -EINVAL, "a setting's name is 1 to %d bytes",
				       LONGEST_SETTING_NAME);
		if (kind >= ARRAY_SIZE(kinds) ||
		    (given[i].kind & ~(unsigned)(KIND_MASK | HOLDFAST_REQUIRED | HOLDFAST_SECRET)))
			return err_set(err, -ENOTSUP, "the setting %s is of an unknown kind",
				       given[i].name);
		table[i] = (struct setting){.name = given[i].name,
					    .kind = kinds[kind],
					    .offset = offsetof(struct custom_self, values) +
						      i * sizeof(union setting_value),
					    .fallback = given[i].fallback,
					    .help = given[i].help ? given[i].help : "",
					    .required = given[i].kind & HOLDFAST_REQUIRED,
					    .secret = given[i].kind & HOLDFAST_SECRET};
	}
	type->settings = table;
	type->setting_count = count;
	type->self_size = sizeof(struct custom_self) + count * sizeof(union setting_value);
	return 0;
}

static void release(void *self)
{
	struct holdfast_component *component = self;

	if (--component->references > 0)
		return;
	if (component->is_prepared && component->type->given.release)
		component->type->given.release(component);
	arena_free(&component->arena);
	free(component->state);
	free(component);
}

int component_prepare(struct custom_self *self, const struct custom_type *type,
		      struct conf_node *node, struct err *err)
{
	struct holdfast_component *component = self->component = mem_alloc(sizeof(*component));
	struct arena *arena = &component->arena;

	component->type = type;
	component->instance = instance_current();
	component->references = 1;
	component->state = mem_alloc(type->given.state_size);
	component->values = arena_array(arena, type->setting_count, sizeof(*component->values));
	arena_defer(node->arena, release, component);
	for (size_t i = 0; i < type->setting_count; i++) {
		component->values[i] = self->values[i];
		if (type->settings[i].kind == &as_text && self->values[i].text)
			component->values[i].text =
				arena_copy(arena, str_from(self->values[i].text)).ptr;
	}
	call_out_begin();
	if (type->given.prepare && call_out_end(type->given.prepare(component), err) < 0)
		return conf_error(node, err, "%s", err->text);
	component->is_prepared = true;
	return 0;
}

static void count_calls(struct running_calls *calls, long change)
{
	pthread_mutex_lock(&calls->lock);
	calls->count += change;
	pthread_cond_signal(&calls->ended);
	pthread_mutex_unlock(&calls->lock);
}

/* A call counts only once its thread exists, or a want of memory would leave it counted for ever.
 */
struct blocking_job *component_start_call(struct holdfast_component *component, uv_loop_t *loop,
					  const struct blocking_job_ops *ops, void *data)
{
	component->references++;

	struct blocking_job *job = blocking_job_start(loop, ops, data);
	if (blocking_job_has_thread(job))
		count_calls(component->type->calls, 1);
	else
		component->references--;
	return job;
}

void component_end_call(struct holdfast_component *component)
{
	struct running_calls *calls = component->type->calls;

	release(component);
	count_calls(calls, -1);
}

void running_calls_await(struct running_calls *calls)
{
	pthread_mutex_lock(&calls->lock);
	while (calls->count)
		pthread_cond_wait(&calls->ended, &calls->lock);
	pthread_mutex_unlock(&calls->lock);
}

void *holdfast_state(struct holdfast_component *component)
{
	return component->state;
}

void *holdfast_context(const struct holdfast_component *component)
{
	return component->type->given.context;
}

/* The kind of the setting, or NULL if there is none of that name. */
static const struct setting_kind *find(const struct holdfast_component *component, const char *name,
				       union setting_value *value)
{
	for (size_t i = 0; i < component->type->setting_count; i++) {
		*value = component->values[i];
		if (strcmp(component->type->settings[i].name, name) == 0)
			return component->type->settings[i].kind;
	}
	return NULL;
}

const char *holdfast_text(const struct holdfast_component *component, const char *name)
{
	union setting_value value;

	return find(component, name, &value) == &as_text ? value.text : NULL;
}

uint64_t holdfast_number(const struct holdfast_component *component, const char *name)
{
	union setting_value value;
	const struct setting_kind *kind = find(component, name, &value);

	if (!kind || kind == &as_text)
		return 0;
	return kind == &as_bool ? value.truth : value.number;
}
