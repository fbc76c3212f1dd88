/* Sources: their changes of state, and their saving. */
#pragma once

#include "inputs/filestream/saved.h"
#include "inputs/filestream/tailer.h"

/* Loads the input's sources, as orphans, and what it has saved about itself. */
void sources_restore(struct tailer *tailer);

/* Saves that the input has started, with the sources that is_starting has held back. */
void sources_save_start(struct tailer *tailer);

struct source *source_new(struct tailer *tailer, struct file *file); /* provisional; not saved */
void source_bind(struct tailer *tailer, struct source *orphan, struct file *file);
void source_orphan(struct tailer *tailer, struct source *source, enum source_state state);

/* Its file has been renamed, has lost its name or has got it back. */
void source_follow_file(struct tailer *tailer, struct source *source);

/* Both save it. The first keeps the former mark as a checkpoint; the second is for a mark that does
 * not follow from the former one. */
void source_advance(struct tailer *tailer, struct source *source, const struct mark *mark);
void source_set_mark(struct tailer *tailer, struct source *source, const struct mark *mark);

void source_add_checkpoint(struct source *source, struct checkpoint checkpoint);

struct saved source_describe(const struct source *source);
void source_save(struct tailer *tailer, struct source *source);

/* Holds the content against what the source was seen to have beyond its mark. Returns an enum
 * mark_match, or an error. */
int source_check_known_end(const struct source *source, struct content *content, struct err *err);

/* Whether scans have had their chance to find a copy of an orphan. If not, asks for another. */
bool source_has_settled(struct tailer *tailer, const struct source *orphan);

/* Whether its reader, or that of a later source, has some of its bytes that are not emitted. */
bool source_is_holding(const struct source *source);

void source_start_reader(struct tailer *tailer, struct source *source);
void source_take_reader(struct tailer *tailer, struct source *source, struct source *earlier);
void source_drop_reader(struct tailer *tailer, struct source *source);

/* Ends the links to the earlier sources, which are read again from their positions if need be. */
void source_unlink_earlier(struct tailer *tailer, struct source *source);

/* Makes it the last_read of the family among whose files it is read. */
void source_note_read(struct tailer *tailer, struct source *source);

void source_free(struct tailer *tailer, struct source *source);
void source_forget(struct tailer *tailer, struct source *source); /* its saved form too */
