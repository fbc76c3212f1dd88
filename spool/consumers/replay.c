/* Sending stored events or dead letters again. A replay is a position in the ledger, so it goes on
 * after a restart like a cursor. One that selects several classes has a position in each. */
#include "spool/consumers/replay.h"

#include "core/base/report.h"
#include "spool/consumers/fetch_replay.h"
#include "spool/read/events.h"
#include "spool/read/letters.h"
#include "spool/state.h"

#include <inttypes.h>

enum { LETTERS_PER_PAGE = 256, PAGE_IS_FULL = 1 };

/* How far a replay may read ahead of the removal of the letters that it has delivered. */
enum { MOST_UNREMOVED_LETTERS = 8192 };

int replay_compile(struct matcher **matcher, struct arena *arena, const char *text, struct err *err)
{
	cJSON *json = cJSON_Parse(text);
	struct selection selection;
	int rc = selection_from_json(&selection, arena, json, err);

	cJSON_Delete(json);
	return rc != 0 ? rc : matcher_compile(matcher, arena, &selection, err);
}

static cJSON *describe(const struct replay *replay)
{
	cJSON *details = cJSON_CreateObject();

	report_count(details, "id", replay->id);
	report_text(details, "output", replay->output);
	cJSON_AddBoolToObject(details, "of_dead_letters", replay->of_letters);
	cJSON_AddItemToObject(details, "selection", cJSON_Parse(replay->selection));
	return details;
}

/* Adds the replay to a class, if that has anything for it. */
static void add_to_class(struct spool *spool, struct spool_class *cls, struct replay replay,
			 const struct selection *selection)
{
	const struct spool_view *view = &spool->view;

	replay.next = MAX(selection->from_seq, class_first_seq(cls));
	replay.end = MIN(selection->to_seq, cls->end.seq - 1) + 1;
	if (replay.of_letters) {
		replay.end = view->ledger.last_letter + 1; /* staged ones too, as in the status */
		replay.next = view->letter_files.count ? view->letter_files.items[0].file.first
						       : staging_letters_end(&spool->staged);
	}
	if (replay.next >= replay.end || (replay.of_letters && !letters_of(cls, replay.output)))
		return;
	replay.output = mem_strdup(replay.output);
	replay.selection = mem_strdup(replay.selection);
	*array_add(&cls->replays) = replay;
}

int replay_add(struct spool *spool, const char *output_id, const struct selection *selection,
	       bool of_dead_letters, cJSON **details, struct err *err)
{
	struct ledger *ledger = &spool->view.ledger;
	struct arena arena = {0};
	struct matcher *matcher;
	struct account *account;
	struct spool_class *named;
	int rc = ledger_find_account(ledger, output_id, &account, err);

	if (rc == 0 && selection->class_name)
		rc = ledger_find_class(ledger, selection->class_name, &named, err);
	if (rc == 0)
		rc = matcher_compile(&matcher, &arena, selection, err);
	arena_free(&arena);
	if (rc != 0)
		return rc;

	cJSON *json = selection_to_json(selection);
	struct replay replay = {.id = ++ledger->last_replay,
				.output = account->id,
				.selection = mem_check(cJSON_PrintUnformatted(json)),
				.of_letters = of_dead_letters};
	cJSON_Delete(json);
	ARRAY_EACH (cls, &ledger->classes)
		if (selection_has_class(selection, cls->name))
			add_to_class(spool, cls, replay, selection);
	*details = describe(&replay);
	free(replay.selection);
	return 0;
}

int spool_replay_add(struct spool *spool, const char *output_id, const struct selection *selection,
		     bool of_dead_letters, const char *user, uint64_t *id, struct err *err)
{
	cJSON *details;
	int rc = replay_add(spool, output_id, selection, of_dead_letters, &details, err);

	if (rc != 0)
		return rc;
	*id = report_get_count(details, "id");
	spool_record(spool, "replay", user, details);
	return 0;
}

int spool_replay_cancel(struct spool *spool, uint64_t id, const char *user, struct err *err)
{
	bool is_found = false;

	ARRAY_EACH (cls, &spool->view.ledger.classes) {
		struct replay *replay = class_replay(cls, id);

		if (!replay)
			continue;
		if (!is_found)
			spool_record(spool, "replay_cancel", user, describe(replay));
		is_found = true;
		class_remove_replay(cls, replay);
	}
	return is_found ? 0 : err_set(err, -ENOENT, "there is no unfinished replay %" PRIu64, id);
}

bool spool_replay_next(struct spool *spool, unsigned class_id, const char *output_id,
		       struct spool_replay *replay)
{
	ARRAY_EACH (stored, &spool->view.ledger.classes.items[class_id].replays) {
		if (strcmp(stored->output, output_id) != 0)
			continue;
		*replay = (struct spool_replay){stored->id, stored->next, stored->end,
						stored->of_letters};
		return true;
	}
	return false;
}

uint64_t spool_replay_end(struct spool *spool, unsigned class_id, uint64_t id)
{
	const struct replay *replay = class_replay(&spool->view.ledger.classes.items[class_id], id);

	if (!replay)
		return 0;
	if (!replay->of_letters)
		return replay->end;

	uint64_t end = MIN(replay->end, staging_letters_end(&spool->staged));
	uint64_t oldest = replay->resent.count ? replay->resent.items[0].number : replay->next;
	return oldest + MOST_UNREMOVED_LETTERS < replay->next ? MIN(end, replay->next) : end;
}

struct letter_page {
	struct spool_view *view;
	const struct spool_class *cls;
	uint64_t end;
	struct replay *replay;
	struct matcher *matcher;
	struct spool_page *page;
	struct err *err;
	size_t opened;
};

static void release_page(void *page)
{
	spool_page_free(page);
}

static void note_resent(struct replay *replay, const struct block_header *header)
{
	size_t index = replay->resent.count;

	while (index > 0 && replay->resent.items[index - 1].number > header->link)
		index--;
	if (header->link >= replay->next &&
	    (index == 0 || replay->resent.items[index - 1].number != header->link))
		*array_insert(&replay->resent, index) =
			(struct resent_letter){header->link, header->first_seq, NULL};
}

/* A page is in the order of sequence numbers, which letters need not be. */
static int add_letter(void *context, const struct letter *letter)
{
	struct letter_page *reading = context;
	struct spool_page *page = reading->page;
	struct batch *batch = &page->batch;
	struct dead_letter shown;

	if (letter->header->link >= reading->end)
		return PAGE_IS_FULL;
	if (letter->cls != reading->cls ||
	    !letters_belong(letter->cls, letter->output, reading->replay->output))
		return 0;
	if (reading->opened++ == LETTERS_PER_PAGE || page->size >= BLOCK_TARGET ||
	    (batch->count && letter->header->first_seq <= batch->events[batch->count - 1].seq)) {
		page->next_seq = letter->header->link;
		return PAGE_IS_FULL;
	}

	struct spool_page one;
	int rc = letter_open(reading->view, letter, reading->matcher, &one, &shown, reading->err);
	if (rc != 0 || one.batch.count == 0) {
		spool_page_free(&one);
		return rc;
	}
	note_resent(reading->replay, letter->header);
	page->arrivals_ns[batch->count] = one.arrivals_ns[0];
	page->positions[batch->count] = letter->header->link;
	page->size += one.size;
	one.batch.events[0].is_unrouted = true; /* a letter does not say */
	*batch_add(batch, NULL, 0, STR_NONE) = one.batch.events[0];

	struct spool_page *kept = ARENA_NEW(&batch->arena, struct spool_page);
	*kept = one;
	arena_defer(&batch->arena, release_page, kept);
	return 0;
}

static int read_letters(struct spool *spool, const struct spool_class *cls, struct replay *replay,
			struct matcher *matcher, uint64_t from, struct spool_page *page,
			struct err *err)
{
	struct spool_view *view = &spool->view;
	struct letter_file *file = letters_file(view, from);
	uint64_t end =
		MIN(spool_replay_end(spool, cls->id, replay->id), letters_file_end(view, file));
	struct letter_page reading = {view, cls, end, replay, matcher, page, err, 0};

	page->next_seq = MAX(end, from);
	page->arrivals_ns = arena_array(&page->batch.arena, LETTERS_PER_PAGE, sizeof(int64_t));
	page->positions = arena_array(&page->batch.arena, LETTERS_PER_PAGE, sizeof(uint64_t));

	int rc = file ? letters_each_in_file(view, file, from, add_letter, &reading, err) : 0;
	if (rc < 0)
		spool_page_free(page);
	return MIN(rc, 0);
}

int spool_replay_read(struct spool *spool, unsigned class_id, uint64_t id, uint64_t from,
		      struct spool_page *page, struct err *err)
{
	struct spool_class *cls = &spool->view.ledger.classes.items[class_id];
	struct replay *replay = class_replay(cls, id);
	struct arena arena = {0};
	struct matcher *matcher;

	*page = (struct spool_page){0};
	if (!replay)
		return err_set(err, -ENOENT, "replay %" PRIu64 " was cancelled", id);
	int rc = replay_compile(&matcher, &arena, replay->selection, err);
	if (rc == 0 && replay->of_letters)
		rc = read_letters(spool, cls, replay, matcher, from, page, err);
	else if (rc == 0)
		rc = fetch_replay_read(spool, cls, replay, matcher, from, page, err);
	arena_free(&arena);
	return rc;
}

static void finish_in_class(struct spool *spool, struct spool_class *cls)
{
	for (size_t i = cls->replays.count; i-- > 0;) {
		struct replay *replay = &cls->replays.items[i];
		size_t count = 0;

		while (!spool->purge.is_prepared && count < replay->resent.count &&
		       replay->resent.items[count].number < replay->rewritten_to)
			count++;
		replay_forget_resent(replay, count);
		if (replay->next < replay->end || replay->resent.count)
			continue;

		cJSON *details = describe(replay);
		if (cls->id != CLASS_DEFAULT)
			report_text(details, "class", cls->name);
		report_count(details, "delivered", replay->delivered);
		spool_record(spool, "replay_done", NULL, details);
		fetch_replay_finish(spool, replay);
		class_remove_replay(cls, replay);
	}
}

void replays_finish(struct spool *spool)
{
	ARRAY_EACH (cls, &spool->view.ledger.classes)
		finish_in_class(spool, cls);
}

void spool_replay_acknowledge(struct spool *spool, unsigned class_id, uint64_t id, uint64_t next,
			      uint64_t delivered)
{
	struct spool_class *cls = &spool->view.ledger.classes.items[class_id];
	struct replay *replay = class_replay(cls, id);

	if (!replay || next <= replay->next)
		return;
	replay->next = next;
	replay->delivered += delivered;
	staging_note_acks(&spool->staged, delivered);
	/* Each commit rewrites a file of letters, so a few are not worth an early one. */
	if (replay->resent.count &&
	    next >= MIN(replay->end, replay->resent.items[0].number + LETTERS_PER_PAGE))
		staging_due_within(&spool->staged, 0);
	replays_finish(spool);
}
