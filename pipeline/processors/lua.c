/* Calls a script's function as Fluent Bit's filter of this name does:
 *
 *	code, timestamp, record = f(tag, timestamp, record)
 *	code, timestamp, metadata, record = f(tag, timestamp, group, metadata, record)
 *
 * The event changes only once all that was returned has been read. */
#include "core/base/file.h"
#include "core/base/utf8.h"
#include "core/event/pod_fields.h"
#include "pipeline/lua/record.h"
#include "pipeline/lua/sandbox.h"
#include "pipeline/lua/tables.h"
#include "pipeline/processor.h"

#include <math.h>

#define MAX_SCRIPT (4 * MIB)

enum return_code { DROP = -1, UNCHANGED, CHANGED, CHANGED_BUT_FOR_TIME };

struct lua {
	const char *path;
	const char *code;
	const char *message_key;
	struct conf_node *environment;
	bool time_as_table;
	struct table_rules rules;
	uint64_t timeout_ms;
	struct sandbox sandbox;

	bool takes_metadata;
	bool needs_pod;	       /* its text names what only the API server of Kubernetes gives */
	uint64_t event_number; /* whose time is being spent */
};

static const struct setting settings[] = {
	SETTING("script", as_text, struct lua, path, NULL, "The file with the script."),
	SETTING("code", as_text, struct lua, code, NULL, "The script itself, in place of a file."),
	SETTING("call", as_text, struct lua, sandbox.function, NULL,
		"The global function to call for each event.", .required = true),
	SETTING("message_key", as_text, struct lua, message_key, "message",
		"The script's name for `message`. Scripts for Fluent Bit's tail expect log."),
	SETTING("time_as_table", as_bool, struct lua, time_as_table, "false",
		"Pass the time as {sec, nsec}, in place of seconds with a fraction."),
	SETTING("type_int_key", as_list, struct lua, rules.int_keys, NULL,
		"Keys, at any depth, whose numbers lose their fraction."),
	SETTING("type_array_key", as_list, struct lua, rules.array_keys, NULL,
		"Keys, at any depth, whose empty tables are lists."),
	SETTING("enable_flb_null", as_bool, struct lua, rules.has_null, "false",
		"Pass null as flb_null in place of nil, so that the script can remove it."),
	SETTING("env", as_section, struct lua, environment, NULL,
		"Names with the text that os.getenv and FLB_ENV give. There are no others."),
	SETTING("timeout", as_duration, struct lua, timeout_ms, "100ms",
		"The CPU time for one event.", .min = 10, .max = 1000),
	SETTING("max_memory", as_size, struct lua, sandbox.limits.max_memory, "32MiB",
		"The most that the script may hold, and the most that it may return.",
		.min = 256 * KIB, .max = 1024 * MIB),
	SETTINGS_END,
};

/* One call of the function. */
struct call {
	const struct lua *self;
	struct arena *arena;
	struct str tag;
	int64_t time_ns; /* given, then returned */
	struct script_record shown;
	lua_Integer code;
	struct value records;  /* a list of objects */
	struct value metadata; /* an object for all of them, or a list with one for each */
};

static double seconds_of(int64_t time_ns)
{
	int64_t whole = time_ns / NS_PER_SECOND;

	return (double)whole + (double)(time_ns % NS_PER_SECOND) / NS_PER_SECOND;
}

static void push_time(lua_State *L, const struct call *call)
{
	int64_t ns = (call->time_ns % NS_PER_SECOND + NS_PER_SECOND) % NS_PER_SECOND;

	if (!call->self->time_as_table) {
		liblua.lua_pushnumber(L, seconds_of(call->time_ns));
		return;
	}
	liblua.lua_createtable(L, 0, 2);
	liblua.lua_pushinteger(L,
			       call->time_ns / NS_PER_SECOND - (call->time_ns % NS_PER_SECOND < 0));
	liblua.lua_setfield(L, -2, "sec");
	liblua.lua_pushinteger(L, ns);
	liblua.lua_setfield(L, -2, "nsec");
}

static double number_in_time(lua_State *L, int index, double limit)
{
	int is_number;
	double number = liblua.lua_tonumberx(L, index, &is_number);

	if (!is_number || !(fabs(number) < limit))
		script_raise(L, "the timestamp returned is not in seconds since 1970");
	return number;
}

/* A float holds today's time to a microsecond; one that comes back as it went keeps the rest. */
static int64_t take_time(lua_State *L, int index, int64_t given_ns)
{
	const double most_seconds = 9e9;

	if (liblua.lua_type(L, index) != LUA_TTABLE) {
		double seconds = number_in_time(L, index, most_seconds);
		double whole = floor(seconds);

		if (seconds == seconds_of(given_ns))
			return given_ns;
		return (int64_t)whole * NS_PER_SECOND + llround((seconds - whole) * 1e6) * 1000;
	}
	liblua.lua_getfield(L, index, "sec");

	int64_t seconds = (int64_t)number_in_time(L, -1, most_seconds);
	bool has_ns = liblua.lua_getfield(L, index, "nsec") != LUA_TNIL;
	return seconds * NS_PER_SECOND + (has_ns ? (int64_t)number_in_time(L, -1, 1e17) : 0);
}

static bool has_only_objects(const struct value *list)
{
	for (uint32_t i = 0; list->type == VALUE_ARRAY && i < list->count; i++)
		if (list->members[i].value.type != VALUE_OBJECT)
			return false;
	return list->type == VALUE_ARRAY;
}

/* The record is the last of the results, and the metadata the one before it. */
static void take_records(struct call *call, struct table_exchange *exchange, int last)
{
	struct value returned = tables_take(exchange, last);

	call->records = returned.type == VALUE_OBJECT ? VALUE_EMPTY_ARRAY : returned;
	if (returned.type == VALUE_OBJECT)
		value_append(call->arena, &call->records, STR_NONE, returned);
	if (!has_only_objects(&call->records))
		script_raise(exchange->L, "what was returned is not a record or a list of records");
	if (!call->self->takes_metadata || liblua.lua_type(exchange->L, last - 1) != LUA_TTABLE)
		return;
	call->metadata = tables_take(exchange, last - 1);
	if (call->metadata.type == VALUE_ARRAY &&
	    (call->metadata.count != call->records.count || !has_only_objects(&call->metadata)))
		script_raise(exchange->L, "a list of metadata needs a table for each record");
}

static int call_function(lua_State *L)
{
	struct call *call = liblua.lua_touserdata(L, 2);
	bool takes_metadata = call->self->takes_metadata;
	struct table_exchange exchange = tables_begin(L, &call->self->rules, call->arena);
	int first = liblua.lua_gettop(L) + 1;
	int is_number;

	liblua.lua_pushvalue(L, 1);
	liblua.lua_pushlstring(L, call->tag.ptr, call->tag.len);
	push_time(L, call);
	if (takes_metadata) {
		liblua.lua_newtable(L);
		tables_push(&exchange, &call->shown.metadata);
	}
	tables_push(&exchange, &call->shown.fields);
	liblua.lua_call(L, takes_metadata ? 5 : 3, takes_metadata ? 4 : 3);

	call->code = liblua.lua_tointegerx(L, first, &is_number);
	if ((!is_number && liblua.lua_type(L, first) != LUA_TNIL) || call->code < DROP ||
	    call->code > CHANGED_BUT_FOR_TIME)
		script_raise(L, "the first result must be -1, 0, 1 or 2");
	if (call->code >= CHANGED)
		take_records(call, &exchange, liblua.lua_gettop(L));
	if (call->code == CHANGED)
		call->time_ns = take_time(L, first + 1, call->time_ns);
	return 0;
}

static enum processor_result apply(struct call *call, struct event *event, struct workspace *work)
{
	uint32_t count = call->records.count;

	if (count > 1 && processor_split(work, event, count - 1) != PROCESSOR_DONE)
		return PROCESSOR_FAILED;
	for (uint32_t i = 0; i < count; i++) {
		struct event *part = i ? &work->parts[i - 1] : event;
		bool has_own = call->metadata.type == VALUE_ARRAY;

		if (call->time_ns != part->time_ns)
			event_set_time(part, call->time_ns);
		record_to_event(&call->shown, &call->records.members[i].value,
				has_own ? &call->metadata.members[i].value : &call->metadata, part,
				work->arena);
	}
	return PROCESSOR_DONE;
}

/* Lua's message may quote the event, so it goes with the event, where `redact` finds it. */
static enum processor_result fail(const struct sandbox *sandbox, enum sandbox_result result,
				  const struct err *message, struct event *event,
				  struct workspace *work)
{
	const char *place =
		sandbox->line ? arena_printf(work->arena, "%s:%d", sandbox->name, sandbox->line)
			      : sandbox->name;

	if (result == SANDBOX_OUT_OF_TIME)
		processor_fail(work, "%s: over the timeout", place);
	else if (result == SANDBOX_OUT_OF_MEMORY)
		processor_fail(work, "%s: over max_memory, so the script starts again", place);
	else
		processor_fail(work, "%s: see the event's error.message", place);
	processor_explain(work, event,
			  result != SANDBOX_ERROR ? work->reason.text
			  : str_starts_with(str_from(message->text), str_from(sandbox->name))
				  ? message->text
				  : arena_printf(work->arena, "%s: %s", place, message->text));
	return PROCESSOR_FAILED;
}

static enum processor_result run(void *state, struct event *event, struct workspace *work)
{
	struct lua *self = state;
	struct call call = {
		.self = self,
		.arena = work->arena,
		.tag = event->origin->tag,
		.time_ns = event->time_ns,
		.shown = record_of_event(event, work->arena, str_from(self->message_key))};
	struct err message;

	call.metadata = call.shown.metadata;
	if (self->event_number != work->event_number)
		self->sandbox.limits.time_left_ns = (int64_t)self->timeout_ms * NS_PER_MS;
	self->event_number = work->event_number;

	enum sandbox_result result = sandbox_call(&self->sandbox, call_function, &call, &message);
	if (result != SANDBOX_DONE)
		return fail(&self->sandbox, result, &message, event, work);
	if (call.code == UNCHANGED)
		return PROCESSOR_DONE;
	if (call.records.count)
		return apply(&call, event, work);
	if (self->needs_pod && event_lacks_pod(event))
		return processor_fail(work, "it may not drop the event of an unknown pod");
	return PROCESSOR_DROP;
}

static int read_source(struct lua *self, struct conf_node *node, struct err *err)
{
	struct buf text = {0};

	if (!self->path == !self->code)
		return conf_error(node, err, "needs either `script` or `code`");
	if (self->code)
		buf_add_str(&text, str_from(self->code));

	int rc = self->path ? file_read(self->path, MAX_SCRIPT, &text, err) : 0;
	struct str source = utf8_without_bom(arena_take(node->arena, &text));
	if (rc != 0)
		return conf_error(conf_at(node, "script"), err, "%s", err->text);
	if (str_starts_with(source, STR("#!")))
		source = str_skip(source, strcspn(source.ptr, "\n"));
	self->needs_pod = pod_fields_may_be_meant(source);
	self->sandbox.source = source;
	self->sandbox.name = self->path ? basename(self->path) : "code";
	return 0;
}

static int add_variable(void *environment, const char *name, struct conf_node *leaf,
			struct err *err)
{
	if (leaf->kind == CONF_NULL)
		return 0;
	if (leaf->kind != CONF_SCALAR)
		return conf_error(leaf, err, "expected text");
	value_append(leaf->arena, environment, arena_copy(leaf->arena, str_from(name)),
		     value_string(str_from(leaf->text)));
	return 0;
}

static int count_parameters(lua_State *L)
{
	struct lua *self = liblua.lua_touserdata(L, 2);
	lua_Debug function;

	liblua.lua_pushvalue(L, 1);
	liblua.lua_getinfo(L, ">u", &function);
	self->takes_metadata = function.nparams >= 5;
	return 0;
}

static void close_sandbox(void *sandbox)
{
	sandbox_close(sandbox);
}

static int check(void *state, struct conf_node *node, struct err *err)
{
	struct lua *self = state;
	struct err message;

	if (shared_library_load(&liblua.library, err) != 0)
		return conf_error(node, err, "%s", err->text);
	self->sandbox.environment = VALUE_EMPTY_OBJECT;

	int rc = read_source(self, node, err);
	if (rc == 0)
		rc = conf_each_leaf(self->environment, add_variable, &self->sandbox.environment,
				    err);
	if (rc != 0)
		return rc;
	arena_defer(node->arena, close_sandbox, &self->sandbox);
	switch (sandbox_call(&self->sandbox, count_parameters, self, &message)) {
	case SANDBOX_DONE:
		return 0;
	case SANDBOX_OUT_OF_TIME:
		return conf_error(node, err, "the script takes over a second to start");
	case SANDBOX_OUT_OF_MEMORY:
		return conf_error(node, err, "the script needs more than max_memory to start");
	default:
		return conf_error(node, err, "%s", message.text);
	}
}

const struct processor_type lua_processor = {
	.name = "lua",
	.summary = "Calls a Lua function on each event, as Fluent Bit's filter does.",
	.settings = settings,
	.size = sizeof(struct lua),
	.check = check,
	.run = run,
};
