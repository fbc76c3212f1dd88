/* Changes by somebody who knows the format and computes its hashes, but has no signing key. */
#include "core/base/bytes.h"
#include "spool/disk/block_file.h"
#include "spool/disk/marker.h"
#include "spool/keys.h"
#include "spool/read/integrity.h"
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
		assert_int_equal(
			block_open(&view->block_context, &header, buf_str(&bytes), &plain, &err),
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

static void write_signed(struct rig *rig, struct public_key *key)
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
		RIG_TEST(a_newer_format_is_refused_and_left_alone),
		RIG_TEST(a_block_of_a_newer_format_is_refused_too),
		cmocka_unit_test(fields_that_a_later_release_appends_are_passed_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
