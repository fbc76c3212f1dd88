/* simulate_years FOLDER COUNT: makes a spool whose class `archive` has so many closed segments of
 * 8 MiB, from the last seven years. Their files are empty holes, so nothing may read them. */
#include "core/base/clock.h"
#include "core/base/report.h"
#include "spool/state.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define SEVEN_YEARS_MS (UINT64_C(2557) * 24 * 3600 * 1000)

enum { BLOCKS = 256, EVENTS = 500000 }; /* in a segment */

static void on_committed(struct spool_listener *listener, uint64_t ticket)
{
}

static void on_failed(struct spool_listener *listener, const struct err *err)
{
	fprintf(stderr, "%s\n", err->text);
	_exit(1);
}

static void on_closed(struct spool_listener *listener)
{
}

static void add_segment(struct spool *spool, struct spool_class *cls, int64_t time_ns)
{
	struct spool_view *view = &spool->view;
	struct block_file_id file = view_next_appended_file(view, cls, cls->end.seq);
	struct segment segment = segment_empty(file, cls->end.chain);
	struct err err;

	segment.end = (struct chain_position){segment.start.link + BLOCKS,
					      hash_of(str_of(&file.id, sizeof(file.id)))};
	segment.end_seq += EVENTS;
	segment.times = segment.arrivals = (struct time_range){time_ns, time_ns};
	segment.kept_from_ns = MAX(time_ns, CLOCK_IS_SET_NS);
	segment.size = 8 * MIB;
	segment.checksum = 1;
	*array_add(&cls->segments) = segment;
	view_recatalog(view, array_last(&cls->segments));
	view->last_appended_id = file.id;
	cls->end = (struct class_end){segment.end, segment.end_seq, segment.end_seq,
				      .kept_from_ns = segment.kept_from_ns};
	spool->staged.classes[cls->id].next_seq = segment.end_seq;

	int fd = folder_open_file(&view->folder, block_file_name(&file).text, O_WRONLY | O_CREAT,
				  &err);
	if (fd >= 0 && (ftruncate(fd, (off_t)segment.size) != 0 || close(fd) != 0))
		fd = err_errno(&err, "make a segment");
	if (fd < 0)
		on_failed(NULL, &err);
}

int main(int count, char **arguments)
{
	struct spool_listener listener = {on_committed, on_failed, on_closed};
	struct class_config archive = {"archive", DEFAULT_CLASS_PRIORITY,
				       .retain_ms = SEVEN_YEARS_MS};
	struct spool_config config = {.max_size = MIB * MIB, .classes = {&archive, 1}};
	struct spool_class *cls;
	struct spool *spool;
	uint64_t segments;
	struct err err;

	if (count != 3 || !str_to_u64(str_from(arguments[2]), &segments))
		return 2;
	config.path = arguments[1];
	if (spool_open(&spool, uv_default_loop(), &config, &listener, &err) != 0 ||
	    ledger_find_class(&spool->view.ledger, archive.name, &cls, &err) != 0) {
		on_failed(NULL, &err);
		return 1;
	}
	for (uint64_t left = segments; left > 0; left--)
		add_segment(spool, cls,
			    clock_wall_ns() -
				    (int64_t)(SEVEN_YEARS_MS / segments * (left - 1)) * NS_PER_MS);
	spool_close(spool);
	return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
