#include "inputs/containers/plan.h"

#include "inputs/filestream/filestream.h"
#include "inputs/filestream/patterns.h"
#include "pipeline/modules/modules.h"

static const char *const stream_names[STREAM_COUNT] = {"stdout", "stderr"};

/* A filestream's settings, with its parsers taken out so that they can be replaced by kind. */
struct draft {
	struct conf_node *input;
	struct conf_node *container;
	struct conf_node *ndjson;
	struct conf_node *multiline;
	struct conf_node *other_parsers;
};

static void take_parsers(struct draft *draft, struct conf_node *input)
{
	struct conf_node *parsers = conf_detach(conf_find(input, "parsers"));

	if (!parsers || parsers->kind == CONF_NULL)
		return;
	setting_make_list(parsers);
	CONF_EACH (item, parsers) {
		const char *kind = item->count == 1 && item->first->key ? item->first->key : "";

		if (strcmp(kind, "container") == 0)
			draft->container = item->first;
		else if (strcmp(kind, "ndjson") == 0)
			draft->ndjson = item->first;
		else if (strcmp(kind, "multiline") == 0)
			draft->multiline = item->first;
		else
			conf_copy(conf_append(draft->other_parsers), item);
	}
}

static void add_parser(struct conf_node *parsers, const char *kind, const struct conf_node *from)
{
	if (from)
		conf_copy(conf_reach(conf_append(parsers), kind), from);
}

static void put_parsers(const struct draft *draft)
{
	struct conf_node *parsers = conf_reach(draft->input, "parsers");

	add_parser(parsers, "container", draft->container);
	add_parser(parsers, "ndjson", draft->ndjson);
	add_parser(parsers, "multiline", draft->multiline);
	CONF_EACH (item, draft->other_parsers)
		conf_copy(conf_append(parsers), item);
}

static void replace(struct conf_node *input, const char *key, const struct conf_node *with)
{
	if (with)
		conf_copy(conf_reach(input, key), with);
}

/* One reader serves both streams, so it joins and filters lines as the module does only if both
 * are read as the same fileset. */
static int apply_module(struct plan *plan, struct draft *draft, const struct hints *hints,
			struct err *err)
{
	struct conf_node *inputs[STREAM_COUNT];

	for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
		int rc = module_input_for_stream(&inputs[stream], hints->module,
						 hints->fileset[stream], stream_names[stream], err);

		if (rc == 0)
			rc = chain_build(&plan->module_processors[stream],
					 conf_find(inputs[stream], "processors"), err);
		if (rc != 0)
			return rc;
	}
	if (strcmp(inputs[STREAM_STDOUT]->parent->key, inputs[STREAM_STDERR]->parent->key) == 0) {
		take_parsers(draft, inputs[STREAM_STDOUT]);
		replace(draft->input, "exclude_lines",
			conf_find(inputs[STREAM_STDOUT], "exclude_lines"));
	}
	return 0;
}

static void apply_hints(struct plan *plan, struct draft *draft, const struct hints *hints)
{
	if (hints->json)
		draft->ndjson = hints->json;
	if (hints->multiline)
		draft->multiline = hints->multiline;
	replace(draft->input, "include_lines", hints->include_lines);
	replace(draft->input, "exclude_lines", hints->exclude_lines);
	plan->ingest_pipeline = hints->pipeline ? hints->pipeline->text : NULL;
	plan->is_hinted = hints->json || hints->processors;
}

/* With the rotated files, because a log may have been rotated before it was found. */
static const char *as_glob(struct arena *arena, const char *path)
{
	struct buf pattern = {0};

	pattern_add_literal(&pattern, path);
	const char *glob = arena_printf(arena, "%s*", buf_cstr(&pattern));
	buf_free(&pattern);
	return glob;
}

static int load_filestream(struct plan *plan, struct conf_node *input, const char *log_path,
			   struct err *err)
{
	if (conf_find(input, "paths"))
		return conf_error(conf_find(input, "paths"), err,
				  "leave it out; each container's log is found for you");
	conf_set(conf_reach(input, "paths"), as_glob(input->arena, log_path));
	plan->filestream = arena_array(input->arena, 1, filestream_input.size);
	int rc = settings_load(input, filestream_input.settings, plan->filestream, err);
	return rc != 0 ? rc : filestream_input.check(plan->filestream, input, err);
}

/* Takes what is no setting of filestream out of the recipe's, as if it were hinted. */
static int take_presets(struct hints *hints, struct conf_node *input, struct err *err)
{
	struct conf_node *module = conf_detach(conf_find(input, "module"));
	struct conf_node *pipeline = conf_detach(conf_find(input, "pipeline"));
	struct conf_node *filesets = conf_detach(conf_find(input, "fileset"));

	if (filesets && !module)
		return conf_error(filesets, err, "needs a module");
	CONF_EACH (stream, filesets)
		if (!stream->key || !STR_IS_ONE_OF(str_from(stream->key), "stdout", "stderr"))
			return conf_error(stream, err, "expected stdout or stderr");
	if (pipeline) /* the operator's choice comes first */
		hints->pipeline = pipeline;
	if (!hints->module) {
		hints->module = module;
		for (size_t i = 0; i < STREAM_COUNT; i++)
			hints->fileset[i] = filesets && filesets->text
						    ? filesets
						    : conf_find(filesets, stream_names[i]);
	}
	return hints_expect_names(hints, err);
}

int plan_build(struct plan *plan, struct arena *arena, const struct recipe *recipe,
	       const struct hints *given, const char *log_path, struct err *err)
{
	struct draft draft = {
		.input = conf_new(arena, CONF_MAP, "containers"),
		.container = conf_new(arena, CONF_NULL, "containers"),
		.other_parsers = conf_new(arena, CONF_LIST, "containers"),
	};
	struct hints hints = *given;

	*plan = (struct plan){.last_processors = recipe->processors};
	conf_copy(draft.input, recipe->settings);
	draft.multiline = conf_detach(conf_find(draft.input, "multiline"));
	take_parsers(&draft, draft.input);

	int rc = take_presets(&hints, draft.input, err);
	if (rc == 0 && hints.module)
		rc = apply_module(plan, &draft, &hints, err);
	if (rc == 0)
		rc = chain_build(&plan->processors, hints.processors, err);
	if (rc != 0)
		return rc;
	apply_hints(plan, &draft, &hints);
	put_parsers(&draft);
	return load_filestream(plan, draft.input, log_path, err);
}

int recipe_load(struct recipe *recipe, struct arena *arena, struct conf_node *section,
		struct err *err)
{
	struct plan plan;

	*recipe = (struct recipe){true, conf_new(arena, CONF_MAP, "containers"), NULL, NULL};
	if (section && section->kind != CONF_MAP)
		return conf_error(section, err, "expected settings of filestream");
	if (section)
		conf_copy(recipe->settings, section);
	conf_detach(conf_find(recipe->settings, "processors"));
	int rc = conf_read_bool(conf_detach(conf_find(recipe->settings, "enabled")),
				&recipe->is_enabled, err);
	if (rc == 0)
		rc = chain_build(&recipe->processors, conf_find(section, "processors"), err);
	if (rc == 0)
		rc = plan_build(&plan, arena, recipe, &(struct hints){0}, "/0.log", err);
	if (rc == 0)
		recipe->filestream = plan.filestream;
	return rc;
}
