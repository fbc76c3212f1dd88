#include "spool/format/letter.h"

#include "core/base/bytes.h"
#include "core/base/utf8.h"

#define LONGEST_REASON (2 * KIB)

struct block *letter_make(char *output_id, const struct event *event, const char *reason)
{
	struct columns columns = {0};
	struct event owed = *event;
	struct buf plain = {0};

	owed.outputs = 1;
	columns_add(&columns, &owed, 1, event_read_time());

	struct block *letter = columns_take(&columns, &output_id, 1);
	columns_free(&columns);
	buf_add_sized(&plain, utf8_head(str_from(reason), LONGEST_REASON));
	buf_add_str(&plain, buf_str(&letter->plain));
	buf_free(&letter->plain);
	letter->plain = plain;
	letter->header.kind = BLOCK_DEAD_LETTER;
	letter->header.first_seq = event->seq;
	memcpy(letter->header.writer, event->origin->writer, WRITER_ID_SIZE);
	return letter;
}

struct str letter_output(const struct block *letter)
{
	struct block_outputs outputs;

	return block_outputs_parse(&outputs, buf_str(&letter->clear)) ? outputs.names[0] : STR("");
}

const struct known_error *letter_error(struct str plain)
{
	return known_error_of(bytes_sized(&(struct byte_reader){.rest = plain}));
}

uint64_t letter_size_bound(const struct block *letter)
{
	enum { ZSTD_OVERHEAD = 32 };

	return (uint64_t)BLOCK_HEADER_SIZE + HASH_SIZE + SEAL_OVERHEAD + ZSTD_OVERHEAD +
	       letter->clear.len + letter->plain.len;
}
