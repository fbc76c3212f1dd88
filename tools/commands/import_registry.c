/* All the positions go into the spool in one commit, or none do. */
#include "agent/import/takeover.h"
#include "tools/cli/command.h"
#include "tools/cli/phrases.h"
#include "tools/cli/table.h"

#include <stdio.h>

struct import_flags {
	struct config_choice config;
	bool dry_run;
	struct fingerprint_range range;
};

static const struct setting import_flags[] = {
	SETTING_GROUP("", struct import_flags, config, config_flags),
	SETTING("dry-run", as_bool, struct import_flags, dry_run, NULL,
		"Show where each file would go on, and change nothing."),
	SETTING("fingerprint-length", as_size, struct import_flags, range.length, "1024",
		"Filebeat's prospector.scanner.fingerprint.length.", .min = 64, .max = MIB),
	SETTING("fingerprint-offset", as_size, struct import_flags, range.offset, "0",
		"Filebeat's prospector.scanner.fingerprint.offset.", .max = 1024 * MIB),
	SETTINGS_END,
};

struct saving {
	struct spool_listener listener;
	struct spool *spool;
	int rc;
	struct err *err;
};

static void on_committed(struct spool_listener *listener, uint64_t ticket)
{
}

static void on_failed(struct spool_listener *listener, const struct err *err)
{
	struct saving *saving = CONTAINER_OF(listener, struct saving, listener);

	*saving->err = *err;
	saving->rc = -EIO;
}

static void on_closed(struct spool_listener *listener)
{
}

static const char *owner_of(const struct takeover *takeover, const struct takeover_file *file)
{
	return arena_printf(takeover->arena, INPUT_STATE_OWNER, file->input->component.id);
}

static void note_position(void *has_positions, struct str key, struct str value)
{
	*(bool *)has_positions = true;
}

/* Going back to the other shipper's offsets would send lines again. */
static int refuse_started_inputs(struct spool *spool, const struct takeover *takeover,
				 struct err *err)
{
	ARRAY_EACH (file, &takeover->files) {
		bool has_positions = false;

		if (file->key.len)
			spool_each_state(spool, owner_of(takeover, file), note_position,
					 &has_positions);
		if (has_positions)
			return err_set(
				err, -EEXIST,
				"input %s already has positions of its own, so nothing was "
				"imported; import before the first run, or give the input a new id",
				file->input->component.id);
	}
	return 0;
}

static int save(const struct takeover *takeover, const struct config *config, struct err *err)
{
	struct saving saving = {{on_committed, on_failed, on_closed}, .err = err};
	uv_loop_t loop;

	saving.rc = uv_loop_init(&loop);
	if (saving.rc != 0)
		return err_set(err, saving.rc, "start the event loop: %s", uv_strerror(saving.rc));
	saving.rc = spool_open(&saving.spool, &loop, &config->spool, &saving.listener, err);
	if (saving.rc == 0) {
		saving.rc = refuse_started_inputs(saving.spool, takeover, err);
		for (size_t i = 0; saving.rc == 0 && i < takeover->files.count; i++) {
			const struct takeover_file *file = &takeover->files.items[i];

			if (file->key.len)
				spool_save_state(saving.spool, owner_of(takeover, file), file->key,
						 file->position);
		}
		spool_close(saving.spool);
	}
	uv_run(&loop, UV_RUN_DEFAULT);
	uv_loop_close(&loop);
	return saving.rc;
}

static void print_plan(const struct takeover *takeover)
{
	struct table table = {.alignment = "llrl"};

	TABLE_ROW(&table, "INPUT", "FILE", "OFFSET", "NOTE");
	ARRAY_EACH (file, &takeover->files) {
		TABLE_ROW(&table, file->input ? file->input->component.id : NULL, file->path,
			  file->offset == FILESTREAM_END ? "end" : units_count(file->offset).text,
			  file->note ? file->note : "resumed");
	}
	table_print(&table);
}

static int carry_out(const struct takeover *takeover, const struct config *config, bool is_dry_run,
		     struct err *err)
{
	size_t positions = 0;

	ARRAY_EACH (file, &takeover->files)
		positions += file->key.len > 0;
	print_plan(takeover);
	if (positions == 0)
		return err_set(err, -ENOENT,
			       "nothing to import: no offset fits a file that an input reads");
	int rc = is_dry_run ? 0 : save(takeover, config, err);
	if (rc == 0)
		printf("%s %s\n", is_dry_run ? "would import" : "imported",
		       counted(positions, "position").text);
	return rc;
}

static enum exit_status import_registry(const struct invocation *invocation)
{
	const struct import_flags *flags = invocation->flags;
	struct saved_offsets offsets = {.arena = invocation->arena};
	struct takeover takeover = {
		.offsets = &offsets, .range = flags->range, .arena = invocation->arena};
	struct config *config;
	struct err err;
	int rc = 0;

	if (invocation->operands.count == 0)
		return usage_error("name Filebeat's registry folder, Fluent Bit's database or a "
				   "pos_file of Fluentd");
	if (config_read(&config, flags->config.path, &err) != 0)
		return command_fail(EXIT_USAGE, &err);
	for (size_t i = 0; rc == 0 && i < invocation->operands.count; i++)
		rc = saved_offsets_read(&offsets, invocation->operands.items[i], &err);
	if (rc == 0)
		rc = takeover_plan(&takeover, config, &err);
	if (rc == 0)
		rc = carry_out(&takeover, config, flags->dry_run, &err);
	if (rc == 0 && offsets.is_incomplete)
		rc = err_set(&err, -EBADMSG, "only the offsets before the broken line %s imported",
			     flags->dry_run ? "would be" : "were");
	free(takeover.files.items);
	saved_offsets_free(&offsets);
	config_release(config);
	return rc == 0 ? EXIT_DONE : command_fail(EXIT_FAILED, &err);
}

const struct command import_registry_command = {
	.name = "import-registry",
	.usage = "[-c FILE] [--dry-run] REGISTRY|DB|POS_FILE...",
	.summary = "Go on in each file where Filebeat, Fluent Bit or Fluentd stopped.",
	.flags = import_flags,
	.size = sizeof(struct import_flags),
	.max_operands = SIZE_MAX,
	.run = import_registry,
};
