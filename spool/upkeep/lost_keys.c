#include "spool/upkeep/lost_keys.h"

#include "core/base/report.h"
#include "spool/keys.h"
#include "spool/read/letters.h"
#include "spool/state.h"
#include "spool/upkeep/damage.h"
#include "spool/write/records.h"

/* The newest segment has the sources' positions. */
static bool needs_key(const struct spool_view *view, const struct spool_class *cls,
		      const struct segment *segment)
{
	return segment->file.id == view->newest_id ||
	       ranges_skip(&cls->missing_seqs, segment->file.first) < segment->end_seq;
}

void lost_keys_find(const struct spool_view *view, const struct keyring *keyring, key_list *missing)
{
	ARRAY_EACH (key, &view->position_keys)
		key_list_add_missing(missing, keyring, *key);
	ARRAY_EACH (cls, &view->ledger.classes) {
		ARRAY_EACH (segment, &cls->segments)
			if (needs_key(view, cls, segment))
				key_list_add_missing(missing, keyring, segment->key);
		ARRAY_EACH (block, &cls->tail)
			key_list_add_missing(missing, keyring, (*block)->header.key);
	}
	ARRAY_EACH (file, &view->letter_files)
		key_list_add_missing(missing, keyring, file->key);
}

static int refuse(const struct spool_view *view, const key_list *missing, const struct key_id *key,
		  struct err *err)
{
	struct buf flags = {0};

	ARRAY_EACH (other, missing)
		buf_printf(&flags, " --give-up-key %s", key_id_name(other).text);
	err_set(err, -ENOKEY,
		"the spool %s holds data encrypted with key %s, which is not among "
		"spool.encryption_keys; add it there or, if it is lost for good, give that data up "
		"with `holdfast repair -c CONFIG%s`",
		view->folder.path, key_id_name(key).text, buf_cstr(&flags));
	buf_free(&flags);
	return -ENOKEY;
}

static bool has_name(const key_list *keys, const char *name)
{
	ARRAY_EACH (key, keys)
		if (strcmp(key_id_name(key).text, name) == 0)
			return true;
	return false;
}

int lost_keys_check(const struct spool_view *view, const struct spool_config *config,
		    struct err *err)
{
	key_list missing = {0};
	int rc = 0;

	lost_keys_find(view, view->block_context.keyring, &missing);
	ARRAY_EACH (name, &config->lost_keys)
		if (rc == 0 && !has_name(&missing, *name))
			rc = err_set(err, -EINVAL, "the spool lacks no key \"%.100s\"", *name);
	ARRAY_EACH (key, &missing)
		if (rc == 0 && !key_is_listed(config->lost_keys, key))
			rc = refuse(view, &missing, key, err);
	free(missing.items);
	return rc;
}

static void add_lost(range_list *lost, const struct spool_class *cls, uint64_t first, uint64_t end)
{
	ranges_subtract(lost, (struct missing_range){first, end, .is_lost = true},
			&cls->missing_seqs);
}

/* Returns how many. */
static uint64_t give_up_events(struct spool *spool, struct spool_class *cls)
{
	struct text_list keys = spool->config.lost_keys;
	range_list lost = {0};
	uint64_t count = 0;
	size_t kept = 0;

	ARRAY_EACH (segment, &cls->segments)
		if (key_is_listed(keys, &segment->key))
			add_lost(&lost, cls, segment->file.first, segment->end_seq);
	ARRAY_EACH (block, &cls->tail) {
		const struct block_header *header = &(*block)->header;

		if (key_is_listed(keys, &header->key)) {
			add_lost(&lost, cls, header->first_seq, block_end_seq(header));
			block_free(*block);
		} else {
			cls->tail.items[kept++] = *block;
		}
	}
	cls->tail.count = kept;
	ARRAY_EACH (range, &lost) {
		ranges_add(&cls->missing_seqs, *range);
		count += range->end - range->first;
		records_add_gap(spool,
				(struct gap){range->first, range->end, range->end - range->first,
					     GAP_LOST_KEY, .class_id = cls->id},
				NULL, spool->config.user);
	}
	if (lost.count)
		damage_recount(&spool->view, cls, array_last(&lost)->end);
	free(lost.items);
	return count;
}

struct letter_count {
	struct text_list keys;
	struct gap gaps[MAX_CLASSES];
};

static int count_letter(void *context, const struct letter *letter)
{
	struct letter_count *count = context;

	if (key_is_listed(count->keys, &letter->header->key))
		gap_add_event(&count->gaps[letter->cls->id], letter->header->first_seq);
	return 0;
}

static uint64_t give_up_letters(struct spool *spool)
{
	struct letter_count count = {.keys = spool->config.lost_keys};
	uint64_t total = 0;
	struct err ignored; /* the job reads the same files, and fails if it cannot */

	letters_each(&spool->view, count_letter, &count, &ignored);
	ARRAY_EACH (cls, &spool->view.ledger.classes) {
		struct gap gap = count.gaps[cls->id];

		gap.cause = GAP_DEAD_LETTERS;
		gap.class_id = cls->id;
		total += gap.count;
		if (gap.count)
			records_add_gap(spool, gap, NULL, spool->config.user);
	}
	return total;
}

void lost_keys_give_up(struct spool *spool)
{
	struct text_list keys = spool->config.lost_keys;
	bool loses_positions = spool->view.position_keys.count > 0;
	struct job *job = &spool->job;

	if (keys.count == 0 || job_start(job, "repair", NULL, NULL, NULL, &job->err) != 0)
		return;
	job->end = staging_letters_end(&spool->staged);
	ARRAY_EACH (cls, &spool->view.ledger.classes)
		job->count += give_up_events(spool, cls);

	cJSON *details = cJSON_CreateObject();
	cJSON_AddItemToObject(details, "keys",
			      cJSON_CreateStringArray(keys.items, (int)keys.count));
	report_count(details, "events", job->count);
	report_count(details, "dead_letters", give_up_letters(spool));
	cJSON_AddBoolToObject(details, "positions", loses_positions);
	spool_record(spool, "give_up_key", spool->config.user, details);
	if (loses_positions)
		log_warn("spool: the sources' positions are lost with the key, so files will be "
			 "read again");
	staging_due_within(&spool->staged, 0);
}

int spool_check_given_up(const struct spool *spool, struct err *err)
{
	return spool->config.lost_keys.count
		       ? 0
		       : err_set(err, -EINVAL, "the agent is running, and so lacks no key");
}
