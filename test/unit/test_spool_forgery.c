/* Changes by somebody who knows the format and computes its hashes, but has no signing key. */
#include "core/base/bytes.h"
#include "core/base/clock.h"
#include "spool/disk/block_file.h"
#include "spool/disk/marker.h"
#include "spool/format/state.h"
#include "spool/keys.h"
#include "spool/read/integrity.h"
#include "spool/state.h"
#include "spool/verify.h"
#include "test/unit/support/spool_rig.h"
#include "test/unit/support/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

static void write_at(const struct folder *folder, const char *name, uint64_t offset,
		     struct str bytes)
{
	struct err err;
	int fd = folder_open_file(folder, name, O_WRONLY, &err);

	assert_int_equal(pwrite(fd, bytes.ptr, bytes.len, (off_t)offset), bytes.len);
	close(fd);
}

/* Gives one block another writer id, and then renews the hashes of the next `renewed` blocks. */
static void forge(struct rig *rig, size_t index, size_t renewed)
{
	struct spool_view *view;
	struct buf bytes = {0};
	struct buf forged = {0};
	struct buf plain = {0};
	struct hash hash = {0};
	struct err err;

	assert_int_equal(spool_view_open(&view, &rig->config, &err), 0);
	const struct segment *segment = array_last(&ledger_default(&view->ledger)->segments);
	for (size_t i = index; i < segment->index.count && i - index <= renewed; i++) {
		const struct block_location *location = &segment->index.items[i];
		struct block_header header = location->header;

		assert_int_equal(
			block_file_read(&view->folder, &segment->file, location, &bytes, &err), 0);
		assert_int_equal(block_open(&view->block_context, &header, buf_str(&bytes), &plain,
					    NULL, &err),
				 0);
		if (i == index)
			header.writer[0] ^= 1;
		else
			header.previous = hash;
		forged.len = 0;
		hash = block_encode(&view->block_context, &forged, &header,
				    block_clear(&header, buf_str(&bytes)), buf_str(&plain));
		write_at(&view->folder, block_file_name(&segment->file).text, location->offset,
			 buf_str(&forged));
	}

	struct marker marker = {segment->file, ledger_default(&view->ledger)->end.seq,
				.size = segment->size};
	assert_int_equal(block_file_checksum(&view->folder, &segment->file, &marker.checksum, &err),
			 0);
	assert_int_equal(marker_write(&view->folder, &marker, &err), 0);
	spool_view_close(view);
	buf_free(&bytes);
	buf_free(&forged);
	buf_free(&plain);
}

static void open_signed(struct rig *rig, struct public_key *key)
{
	static char private_path[100];
	char public_path[100];
	struct err err;

	snprintf(private_path, sizeof(private_path), "%s/key", rig->folder);
	snprintf(public_path, sizeof(public_path), "%s/key.pub", rig->folder);
	assert_int_equal(signing_key_generate(private_path, public_path, &err), 0);
	assert_int_equal(public_key_load(key, public_path, &err), 0);
	rig->config.signing_key = private_path;
	rig_open(rig);
	rig_commit(rig);
}

static void write_signed(struct rig *rig, struct public_key *key)
{
	open_signed(rig, key);
	rig_append(rig, 1, 60000, 1);
	rig_close(rig);
	rig_assert_sound(rig);
}

static void assert_fault(struct spool_view *view, const struct public_key *key,
			 const char *expected)
{
	struct verification verification = {key, .key_count = 1};
	struct err err;

	assert_int_equal(spool_verify(view, &verification, &err), 0);
	assert_contains(verification.damage.faults.count ? verification.damage.faults.items[0]
							 : "no fault",
			expected);
	damage_free(&verification.damage);
	spool_view_close(view);
}

static struct spool_view *open_view(struct rig *rig)
{
	struct spool_view *view;
	struct err err;

	assert_int_equal(spool_view_open(&view, &rig->config, &err), 0);
	return view;
}

static void a_changed_block_breaks_the_chain_or_else_the_signature(void **state)
{
	struct public_key key;

	write_signed(*state, &key);
	forge(*state, 2, 0);
	assert_fault(open_view(*state), &key, "the chain breaks at link 3");
	forge(*state, 1, SIZE_MAX);
	assert_fault(open_view(*state), &key,
		     "events 1 to 60000, or records among them, are not what was signed");
}

static void events_cannot_be_hidden_by_the_unsigned_state(void **state)
{
	struct public_key key;

	write_signed(*state, &key);

	struct spool_view *view = open_view(*state);
	ranges_add(&ledger_default(&view->ledger)->missing_seqs,
		   (struct missing_range){.first = 5, .end = 9});
	assert_fault(view, &key, "not those that were last signed");

	view = open_view(*state);
	array_last(&ledger_default(&view->ledger)->segments)->times.last_ns = 100;
	assert_fault(view, &key, "out of place");
}

/* The forger's tool is a spool that has forgotten its key. The test's events are in `cls`. */
typedef void (*forgery_fn)(struct spool *spool, struct spool_class *cls);

static void append_to(struct spool *spool, const struct spool_class *cls, const char *message)
{
	struct origin origin = {.tag = STR("test"), .fields = VALUE_EMPTY_OBJECT};
	struct batch batch = {0};
	struct event *event = batch_add(&batch, &origin, 1, str_from(message));

	event->outputs = 1;
	event->class_index = cls->id == CLASS_DEFAULT ? CLASS_DEFAULT : FIRST_CONFIGURED_CLASS;
	staging_add_events(&spool->staged, event, 1);
	batch_free(&batch);
}

static void drop_the_hold(struct spool *spool, struct spool_class *cls)
{
	ledger_remove_hold(&spool->view.ledger, spool->view.ledger.holds.items);
}

static void narrow_the_hold(struct spool *spool, struct spool_class *cls)
{
	spool->view.ledger.holds.items[0].until_ns = 1;
}

static void shorten_the_period(struct spool *spool, struct spool_class *cls)
{
	cls->config.retain_ms = 1000;
}

static void list_a_segment_as_deleted(struct spool *spool, struct spool_class *cls)
{
	const struct segment *segment = cls->segments.items;

	ranges_add(&cls->missing_seqs,
		   (struct missing_range){segment->file.first, segment->end_seq, .has_times = true,
					  .kept_ms = INT64_MAX});
	ranges_add(&cls->missing_links,
		   (struct missing_range){segment->start.link, segment->end.link,
					  .before = segment->start.hash,
					  .after = segment->end.hash});
}

static void add_a_repair(struct spool *spool, struct spool_class *cls)
{
	spool_record(spool, "repair", "alice", NULL);
}

static void add_an_event(struct spool *spool, struct spool_class *cls)
{
	append_to(spool, cls, "forged");
}

static void move_a_cursor(struct spool *spool, struct spool_class *cls)
{
	class_account(cls, "a")->cursor = cls->end.seq;
}

static void change_the_times_in_the_catalog(struct spool *spool, struct spool_class *cls)
{
	cls->segments.items[0].times = (struct time_range){100, 100};
	view_recatalog(&spool->view, cls->segments.items);
}

static struct spool_class *test_class(struct rig *rig, const char *name)
{
	struct spool_class *cls;
	struct err err;

	assert_int_equal(ledger_find_class(&rig->spool->view.ledger, name, &cls, &err), 0);
	return cls;
}

static size_t count_faults(struct rig *rig, const struct public_key *key)
{
	struct verification verification = {key, .key_count = 1};
	struct spool_view *view = open_view(rig);
	struct err err;

	assert_int_equal(spool_verify(view, &verification, &err), 0);
	size_t count = verification.damage.faults.count;
	damage_free(&verification.damage);
	spool_view_close(view);
	return count;
}

/* Leaves it open, after a crash: a held event in a closed segment, and one that is not signed. */
static void write_held(struct rig *rig, const char *class_name, struct public_key *key)
{
	static struct class_config kept = {"kept", DEFAULT_CLASS_PRIORITY, .retain_ms = 86400000};
	uint64_t id;
	struct err err;

	rig->config.retain_ms = kept.retain_ms;
	rig->config.classes = (struct class_list){&kept, 1};
	open_signed(rig, key);
	assert_int_equal(spool_hold_add(rig->spool, &(struct selection){.until_ns = 10}, "case",
					"alice", &id, &err),
			 0);
	for (int i = 0; i < 2; i++) {
		append_to(rig->spool, test_class(rig, class_name), "held");
		rig_commit(rig);
		rig_crash(rig);
		rig_commit(rig);
	}
	assert_int_equal(count_faults(rig, key), 0);
}

static void forged_state_fails_before_and_after_the_agent_has_run_again(void **state)
{
	static const struct {
		forgery_fn forge;
		bool shows_at_once; /* otherwise only the agent can tell it from its own last commit
				     */
	} forgeries[] = {
		{drop_the_hold, true},	    {narrow_the_hold, true},
		{shorten_the_period, true}, {list_a_segment_as_deleted, true},
		{add_a_repair, true},	    {change_the_times_in_the_catalog, true},
		{add_an_event, false},	    {move_a_cursor, false},
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(forgeries); i++) {
		const char *class_name = i % 2 ? "kept" : DEFAULT_CLASS_NAME;
		struct public_key key;
		void *own;

		assert_int_equal(rig_setup(&own), 0);
		struct rig *rig = own;
		write_held(rig, class_name, &key);
		rig->spool->signer.key = NULL;
		forgeries[i / 2].forge(rig->spool, test_class(rig, class_name));
		staging_note_change(&rig->spool->staged);
		rig_commit(rig);
		assert_int_equal(count_faults(rig, &key) > 0, forgeries[i / 2].shows_at_once);
		rig_crash(rig);
		rig_close(rig);
		assert_int_not_equal(count_faults(rig, &key), 0);
		assert_int_equal(rig_teardown(&own), 0);
	}
}

/* Neither the forger nor, after it, the agent can give the false entry a code. */
static void false_times_in_the_catalog_hide_nothing_from_an_export(void **state)
{
	struct rig *rig = *state;
	struct signing_key *own_key;
	struct arena arena = {0};
	struct public_key key;
	struct err err;

	write_held(rig, "kept", &key);
	rig->spool->signer.key = NULL;
	change_the_times_in_the_catalog(rig->spool, test_class(rig, "kept"));
	staging_note_change(&rig->spool->staged);
	rig_commit(rig);
	rig_crash(rig);
	rig_close(rig);

	assert_int_equal(signing_key_load(&own_key, &arena, rig->config.signing_key, &err), 0);
	struct matcher *matcher;
	assert_int_equal(matcher_compile(&matcher, &arena,
					 &(struct selection){.until_ns = 10, .to_seq = UINT64_MAX},
					 &err),
			 0);
	struct verification verification = {&key, .key_count = 1, .matcher = matcher,
					    .own_key = own_key};
	struct spool_view *view = open_view(rig);
	assert_int_equal(spool_verify(view, &verification, &err), 0);
	bool is_found = false;
	ARRAY_EACH (fault, &verification.damage.faults)
		is_found |= strstr(*fault, "out of place") != NULL;
	assert_true(is_found);
	damage_free(&verification.damage);
	spool_view_close(view);
	arena_free(&arena);
}

/* The state is the agent's own here, and no chain covers a provisional block. */
static void a_changed_provisional_block_is_not_signed_as_the_agents_own(void **state)
{
	struct rig *rig = *state;
	struct public_key key;
	location_list locations = {0};
	struct buf forged = {0};
	struct err err;

	open_signed(rig, &key);
	rig_append(rig, 1, 1, 1);
	rig_commit(rig);

	struct spool_view *view = open_view(rig);
	const struct spool_class *cls = ledger_default(&view->ledger);
	const struct block_file_id *file = &array_last(&cls->segments)->file;
	const struct block *block = cls->tail.items[0];
	assert_int_equal(block_file_scan(&view->folder, file, &locations, NULL, &err), 0);
	ARRAY_EACH (location, &locations) {
		if (location->header.kind != BLOCK_EVENTS)
			continue;
		location->header.writer[0] ^= 1;
		forged.len = 0;
		block_encode(&view->block_context, &forged, &location->header,
			     buf_str(&block->clear), buf_str(&block->plain));
		write_at(&view->folder, block_file_name(file).text, location->offset,
			 buf_str(&forged));
	}
	free(locations.items);
	buf_free(&forged);
	spool_view_close(view);
	assert_int_equal(count_faults(rig, &key), 0);
	rig_crash(rig);
	rig_close(rig);
	assert_fault(open_view(rig), &key, "not one that was made with this signing key");
}

static void a_false_age_in_the_catalog_expires_nothing(void **state)
{
	struct rig *rig = *state;
	struct public_key key;
	struct err err;

	write_held(rig, "kept", &key);
	assert_int_equal(spool_hold_release(rig->spool, 1, "alice", &err), 0);
	struct spool_class *cls = test_class(rig, "kept");
	struct segment *segment = cls->segments.items;
	spool_acknowledge(rig->spool, cls->id, "a", cls->end.seq, 2);
	segment->kept_from_ns -= NS_PER_SECOND * 2 * 86400;
	view_recatalog(&rig->spool->view, segment);
	rig_close(rig);
	rig_open(rig);
	assert_int_equal(test_class(rig, "kept")->missing_seqs.count, 0);
}

static void a_newer_format_is_refused_and_left_alone(void **state)
{
	struct rig *rig = *state;
	struct folder folder;
	struct buf marker = {0};
	struct err err;

	rig_open(rig);
	rig_close(rig);
	buf_add_str(&marker, STR("holdfast"));
	for (int i = 0; i < 6; i++)
		buf_add_le(&marker, SPOOL_FORMAT + 1, 8);
	buf_add_le(&marker, XXH3_64bits(marker.data, marker.len), 8);
	assert_int_equal(folder_open(&folder, rig->path, &err), 0);
	write_at(&folder, MARKER_NAME, 0, buf_str(&marker));

	uint64_t before = rig_allocated(rig);
	assert_int_equal(spool_open(&rig->spool, &rig->loop, &rig->config, &rig->listener, &err),
			 -EPROTONOSUPPORT);
	assert_contains(err.text, "has format 3");
	assert_int_equal(rig_allocated(rig), before);
	assert_int_equal(marker_read(&folder, &(struct marker){0}, &err), -EPROTONOSUPPORT);
	folder_close(&folder);
	buf_free(&marker);
}

/* A crash may come between a newer release's first commit and its marker. */
static void a_block_of_a_newer_format_is_refused_too(void **state)
{
	struct rig *rig = *state;
	struct buf bytes = {0};
	struct buf start = {0};
	struct err err;

	rig_open(rig);
	rig_append(rig, 1, 10, 1);
	rig_close(rig);

	struct spool_view *view = open_view(rig);
	const struct segment *segment = array_last(&ledger_default(&view->ledger)->segments);
	const struct block_location *location = array_last(&segment->index);
	assert_int_equal(block_file_read(&view->folder, &segment->file, location, &bytes, &err), 0);
	buf_add_str(&start, STR(BLOCK_MAGIC));
	buf_add_le(&start, SPOOL_FORMAT + 1, 2);
	buf_add_le(&start, XXH3_64bits_withSeed(bytes.data + 10, 138, SPOOL_FORMAT + 1), 4);
	write_at(&view->folder, block_file_name(&segment->file).text, location->offset,
		 buf_str(&start));
	spool_view_close(view);

	assert_int_equal(spool_open(&rig->spool, &rig->loop, &rig->config, &rig->listener, &err),
			 -EPROTONOSUPPORT);
	assert_contains(err.text, "has a newer format");
	buf_free(&bytes);
	buf_free(&start);
}

static void fields_that_a_later_release_appends_are_passed_over(void **state)
{
	struct ledger written = {.max_size = 7, .head = mem_strdup("{}")};
	struct ledger read = {0};
	struct buf current = {0};
	struct buf history = {0};
	struct buf whole = {0};
	struct state parts;

	ledger_init(&written);
	ledger_init(&read);
	ledger_encode_current(&written, &current);
	buf_add_str(&current, STR("later"));
	ledger_encode_history(&written, &history);
	buf_add_str(&history, STR("later"));
	state_encode(&(struct state){.current = buf_str(&current), .history = buf_str(&history)},
		     &whole);
	buf_add_str(&whole, STR("later"));

	assert_true(state_decode(&parts, SPOOL_FORMAT, buf_str(&whole)));
	assert_true(ledger_decode_current(&read, SPOOL_FORMAT, parts.current));
	assert_true(ledger_decode_history(&read, SPOOL_FORMAT, parts.history));
	assert_int_equal(read.max_size, 7);
	assert_string_equal(read.head, "{}");
	ledger_release(&written);
	ledger_release(&read);
	buf_free(&current);
	buf_free(&history);
	buf_free(&whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_changed_block_breaks_the_chain_or_else_the_signature),
		RIG_TEST(events_cannot_be_hidden_by_the_unsigned_state),
		cmocka_unit_test(forged_state_fails_before_and_after_the_agent_has_run_again),
		RIG_TEST(a_changed_provisional_block_is_not_signed_as_the_agents_own),
		RIG_TEST(false_times_in_the_catalog_hide_nothing_from_an_export),
		RIG_TEST(a_false_age_in_the_catalog_expires_nothing),
		RIG_TEST(a_newer_format_is_refused_and_left_alone),
		RIG_TEST(a_block_of_a_newer_format_is_refused_too),
		cmocka_unit_test(fields_that_a_later_release_appends_are_passed_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
