/* What lies behind a block's hash, which whoever can write to the spool can compute too. */
#include "core/event/json.h"
#include "spool/format/state.h"
#include "spool/read/contents.h"
#include "test/fuzz/fuzz.h"

static void decode_events(uint32_t count, struct str plain)
{
	struct block_header header = {.kind = BLOCK_EVENTS, .count = count, .first_seq = 1};
	struct spool_page page = {0};
	struct buf json = {0};

	if (columns_decode(&header, DEFAULT_CLASS_NAME, plain, NULL, &page)) {
		if (page.batch.count != count)
			abort();
		json_add_lines(&json, page.batch.events, page.batch.count);
	}
	buf_free(&json);
	spool_page_free(&page);
}

static void decode_state(unsigned format, struct str bytes)
{
	struct ledger ledger = {0};
	struct positions positions = {0};
	segment_list segments = {0};
	struct state state;
	struct block_outputs owed;
	struct head head;

	block_outputs_parse(&owed, bytes);
	head_parse(&head, bytes);
	head_free(&head);
	ledger_init(&ledger);
	state_decode(&state, format, bytes);
	free(state.ends.items);
	ledger_decode_current(&ledger, format, bytes);
	ledger_decode_history(&ledger, format, bytes);
	catalog_decode(&segments, format, bytes);
	positions_decode(&positions, bytes);
	positions_free(&positions);
	free(segments.items);
	ledger_release(&ledger);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size == 0)
		return 0;
	decode_events(data[0] % 8U + 1, str_of(data + 1, size - 1));
	for (unsigned format = 1; format <= SPOOL_FORMAT; format++)
		decode_state(format, str_of(data, size));
	return 0;
}
