#include "tools/cli/inspect.h"

#include "ack/pauses.h"
#include "agent/control/control_client.h"
#include "agent/status/diagnosis.h"
#include "core/base/clock.h"
#include "core/base/report.h"

enum { ANSWER_WITHIN_SECONDS = 10 };

static void release_view(void *view)
{
	spool_view_close(view);
}

static enum exit_status open_view(const struct spool_config *config, struct arena *arena,
				  struct spool_view **view)
{
	struct err err;

	if (spool_view_open(view, config, &err) != 0)
		return command_fail(EXIT_FAILED, &err);
	arena_defer(arena, release_view, *view);
	return EXIT_DONE;
}

enum exit_status inspect_open(const struct spool_choice *where, struct arena *arena,
			      struct spool_config *config, struct spool_view **view)
{
	struct err err;

	if (command_choose_spool(where, arena, config, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	return open_view(config, arena, view);
}

enum exit_status inspect_open_keyless(const struct spool_choice *where, struct arena *arena,
				      struct spool_view **view)
{
	struct spool_config config;
	struct err err;

	if (command_choose_spool(where, arena, &config, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	config.encryption_keys.count = 0;
	return open_view(&config, arena, view);
}

enum exit_status inspect_select(const struct selection_words *words, struct arena *arena,
				struct matcher **matcher)
{
	struct selection selection;
	struct err err;

	if (selection_parse(&selection, arena, words, event_read_time(), &err) != 0 ||
	    matcher_compile(matcher, arena, &selection, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	return EXIT_DONE;
}

static int status_from_disk(const struct spool_config *config, cJSON **status, struct err *err)
{
	struct spool_config keyless = *config;
	struct spool_view *view;

	keyless.encryption_keys.count = 0;
	int rc = spool_view_open(&view, &keyless, err);
	if (rc != 0)
		return rc;

	const struct spool_time now = spool_view_time(view);
	*status = cJSON_CreateObject();
	cJSON_AddNullToObject(*status, "agent");
	spool_view_report(view, *status);
	cJSON_AddArrayToObject(*status, "uplinks");
	pauses_report(spool_view_value(view, PAUSES_KEY), &now, *status);
	cJSON_AddArrayToObject(*status, "inputs");
	spool_view_close(view);
	return 0;
}

int status_fetch(const struct spool_config *config, cJSON **status, struct err *err)
{
	cJSON *request = cJSON_CreateObject();
	struct err silence;

	report_text(request, "command", "status");
	int asked = control_ask(config->path, request, ANSWER_WITHIN_SECONDS, status, &silence);
	cJSON_Delete(request);
	if (asked == 0)
		return 0;

	int rc = status_from_disk(config, status, err);
	if (rc != 0)
		return rc;
	if (asked != -ESRCH)
		report_text(*status, "agent_error", silence.text);
	diagnosis_add(*status, NEVER);
	return 0;
}

enum exit_status inspect_status(const struct spool_choice *where, struct arena *arena,
				cJSON **status)
{
	struct spool_config config;
	struct err err;

	if (command_choose_spool(where, arena, &config, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	if (status_fetch(&config, status, &err) != 0)
		return command_fail(EXIT_FAILED, &err);
	document_keep(arena, *status);
	return EXIT_DONE;
}

enum exit_status status_verdict(const cJSON *status)
{
	const char *silence = report_get_text(status, "agent_error");

	if (silence)
		log_error("%s", silence);
	return silence ? EXIT_FAILED : EXIT_DONE;
}

enum exit_status spool_fail(int rc, const struct spool_config *config, struct err *err)
{
	if (rc == -ENOKEY && config->encryption_keys.count == 0)
		err_set(err, rc, "%s; give -c with a configuration that names the key", err->text);
	return command_fail(EXIT_FAILED, err);
}
