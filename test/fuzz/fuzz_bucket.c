/* The input is whatever a bucket may hold or a server may say: a listing, a key, a manifest, an
 * object and the lines in one. */
#include "archive/bucket/manifest.h"
#include "core/net/s3_listing.h"
#include "test/fuzz/fuzz.h"

/* An event that was read can be written, and read again. */
static int write_again(void *context, const struct spool_page *page)
{
	struct line_reader reader = {.visit = write_again};
	struct buf lines = {0};
	struct err err;

	if (!context)
		return 0;
	lines_add(&lines, page->batch.events, page->batch.count);
	if (line_reader_feed(&reader, buf_str(&lines), &err) != 0 ||
	    reader.lines != page->batch.count)
		abort();
	line_reader_free(&reader);
	buf_free(&lines);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct str input = str_of(data, size);
	struct s3_listing listing = {.folder = "", .has_versions = size % 2};
	struct line_reader lines = {.visit = write_again, .context = &input};
	struct object_reader object = {.lines = lines};
	struct manifest manifest;
	struct arena arena = {0};
	struct err err;

	s3_listing_read(&listing, input, &err);
	key_parse(&arena, arena_copy(&arena, input).ptr);
	manifest_decode(&manifest, &arena, input, &err);
	line_reader_feed(&lines, input, &err);
	object_reader_end(&object, object_reader_feed(&object, input, &err), &err);
	line_reader_free(&lines);
	s3_listing_free(&listing);
	arena_free(&arena);
	return 0;
}
