#include "library/types.h"

#include "inputs/registry.h"
#include "library/custom.h"
#include "outputs/registry.h"
#include "pipeline/registry.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

static int read_type(struct custom_type *type, const struct holdfast_type *from,
		     struct arena *arena, struct err *err)
{
	struct holdfast_type *given = &type->given;
	int rc = CALL_READ_STRUCT(given, from, holdfast_type, send, err);

	if (rc != 0)
		return rc;
	if (!given->name || !*given->name || given->name[strspn(given->name, NAME_CHARACTERS)])
		return err_set(err, -EINVAL, "a type's name is made of a to z, digits and _");
	if (!given->summary)
		given->summary = "";
	if (!!given->run + !!given->process + !!given->send != 1)
		rc = err_set(err, -EINVAL, "set exactly one of run, process and send");
	if (rc == 0)
		rc = call_check_flags(given->flags, HOLDFAST_ENDS, err);
	if (rc == 0)
		rc = custom_type_read_settings(type, arena, err);
	return rc == 0 ? 0 : err_prefix(err, rc, "the type %s", given->name);
}

static bool are_twins(const struct holdfast_type *one, const struct holdfast_type *other)
{
	return strcmp(one->name, other->name) == 0 && !one->run == !other->run &&
	       !one->send == !other->send;
}

int custom_types_install(struct custom_types *types, const struct holdfast_type *const *given,
			 struct err *err)
{
	struct arena *arena = &types->arena;
	size_t count = 0;

	while (given && given[count])
		count++;

	struct custom_type *all = arena_array(arena, count, sizeof(*all));
	const struct input_type **inputs = arena_array(arena, count + 1, sizeof(void *));
	const struct processor_type **processors = arena_array(arena, count + 1, sizeof(void *));
	const struct output_type **outputs = arena_array(arena, count + 1, sizeof(void *));

	input_types_extend(inputs);
	processor_types_extend(processors);
	output_types_extend(outputs);
	for (struct custom_type *type = all; type < all + count; type++) {
		int rc = read_type(type, *given++, arena, err);

		if (rc != 0)
			return rc;
		for (const struct custom_type *earlier = all; earlier < type; earlier++)
			if (are_twins(&earlier->given, &type->given))
				return err_set(err, -EINVAL, "the type %s is given twice",
					       type->given.name);
		type->calls = &types->calls;
		if (type->given.run) {
			custom_input_describe(type);
			*inputs++ = &type->input;
		} else if (type->given.process) {
			custom_processor_describe(type);
			*processors++ = &type->processor;
		} else {
			custom_output_describe(type);
			*outputs++ = &type->output;
		}
	}
	return 0;
}

void custom_types_uninstall(void)
{
	input_types_extend(NULL);
	processor_types_extend(NULL);
	output_types_extend(NULL);
}

void custom_types_free(struct custom_types *types)
{
	arena_free(&types->arena);
	pthread_cond_destroy(&types->calls.ended);
	pthread_mutex_destroy(&types->calls.lock);
}
