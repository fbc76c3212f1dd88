/* A file's saved position: one that is accepted lies within the file and survives saving. */
#include "inputs/filestream/saved.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct saved saved;
	struct saved again;
	struct buf encoded = {0};

	if (!saved_decode(&saved, str_of(data, size)))
		return 0;
	saved_encode(&encoded, &saved);
	if (!saved_decode(&again, buf_str(&encoded)) || !str_equal(again.path, saved.path) ||
	    !file_id_equal(&again.id, &saved.id) || again.mark.end != saved.mark.end ||
	    again.known_end != saved.known_end ||
	    again.checkpoints.count != saved.checkpoints.count ||
	    reader_position_offset(&again.mark.position) > saved.mark.end)
		abort();
	buf_free(&encoded);
	return 0;
}
