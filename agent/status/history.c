#include "agent/status/history.h"

#include "core/base/array.h"
#include "core/base/clock.h"
#include "core/event/json.h"

enum { STEP_MS = 10 * 1000, STEPS = 3600 * 1000 / STEP_MS + 1 };

/* Step n is at n % STEPS. */
struct counter {
	uint64_t total;
	uint64_t added[STEPS];
};

struct output_history {
	char *id;
	struct counter delivered;
	uint64_t waiting[STEPS]; /* at the end of the step */
};

typedef ARRAY(struct output_history *) output_histories;

struct history {
	const struct spool *spool;
	uint64_t began_ms; /* by the uptime, which setting the clock does not move */
	uint64_t step;	   /* the one under way */
	struct counter stored;
	output_histories outputs;
};

static uint64_t count_stored(const struct spool *spool)
{
	uint64_t count = 0;

	for (unsigned id = 0; id < spool_class_count(spool); id++)
		if (spool_class_is_sent(id))
			count += spool_end(spool, id);
	return count;
}

static uint64_t sum_of_classes(const struct spool *spool, const char *output_id,
			       uint64_t (*figure)(const struct spool *spool, unsigned class_id,
						  const char *output_id))
{
	uint64_t sum = 0;

	for (unsigned id = 0; id < spool_class_count(spool); id++)
		sum += figure(spool, id, output_id);
	return sum;
}

struct history *history_new(const struct spool *spool)
{
	struct history *history = mem_alloc(sizeof(*history));

	history->spool = spool;
	history->began_ms = machine_time_now().uptime_ms;
	history->stored.total = count_stored(spool);
	return history;
}

/* Begins the steps that have come. Returns how far the last has got. */
static uint64_t advance(struct history *history)
{
	uint64_t elapsed_ms = machine_time_now().uptime_ms - history->began_ms;
	uint64_t step = elapsed_ms / STEP_MS;

	for (uint64_t next = history->step + 1; next <= MIN(step, history->step + STEPS); next++) {
		history->stored.added[next % STEPS] = 0;
		ARRAY_EACH (output, &history->outputs) {
			(*output)->delivered.added[next % STEPS] = 0;
			(*output)->waiting[next % STEPS] = (*output)->waiting[(next - 1) % STEPS];
		}
	}
	history->step = step;
	return elapsed_ms % STEP_MS;
}

static void count(struct counter *counter, size_t index, uint64_t total)
{
	counter->added[index] += total - MIN(total, counter->total);
	counter->total = total;
}

void history_record(struct history *history)
{
	if (!history)
		return;
	advance(history);

	size_t index = (size_t)(history->step % STEPS);
	count(&history->stored, index, count_stored(history->spool));
	ARRAY_EACH (output, &history->outputs) {
		const char *id = (*output)->id;

		count(&(*output)->delivered, index,
		      sum_of_classes(history->spool, id, spool_delivered));
		(*output)->waiting[index] = sum_of_classes(history->spool, id, spool_waiting);
	}
}

/* Takes it out of the history if it is there. */
static struct output_history *take_output(struct history *history, const char *id)
{
	struct output_history *output;

	for (size_t i = 0; i < history->outputs.count; i++) {
		output = history->outputs.items[i];
		if (strcmp(output->id, id) == 0) {
			array_remove(&history->outputs, i, 1);
			return output;
		}
	}
	output = mem_alloc(sizeof(*output));
	output->id = mem_strdup(id);
	output->delivered.total = sum_of_classes(history->spool, id, spool_delivered);
	return output;
}

static void free_outputs(output_histories *outputs)
{
	ARRAY_EACH (output, outputs) {
		free((*output)->id);
		free(*output);
	}
	free(outputs->items);
}

void history_set_outputs(struct history *history, struct text_list output_ids)
{
	output_histories outputs = {0};

	for (size_t i = 0; i < output_ids.count; i++)
		*array_add(&outputs) = take_output(history, output_ids.items[i]);
	free_outputs(&history->outputs);
	history->outputs = outputs;
	history_record(history);
}

static void add_series(const struct history *history, const char *name, const uint64_t *values,
		       struct buf *out)
{
	buf_printf(out, ",\"%s\":[", name);
	for (uint64_t step = history->step - MIN(history->step, STEPS - 1); step <= history->step;
	     step++) {
		buf_add_u64(out, values[step % STEPS]);
		buf_add_char(out, step < history->step ? ',' : ']');
	}
}

void history_add_json(struct history *history, struct buf *out)
{
	buf_printf(out, "{\"step_ms\":%d,\"last_step_ms\":%u", STEP_MS, (unsigned)advance(history));
	add_series(history, "stored", history->stored.added, out);
	buf_add_str(out, STR(",\"outputs\":["));
	ARRAY_EACH (output, &history->outputs) {
		const struct value id = value_string(str_from((*output)->id));

		buf_add_str(out,
			    output == history->outputs.items ? STR("{\"id\":") : STR(",{\"id\":"));
		json_add_value(out, &id);
		add_series(history, "delivered", (*output)->delivered.added, out);
		add_series(history, "waiting", (*output)->waiting, out);
		buf_add_char(out, '}');
	}
	buf_add_str(out, STR("]}"));
}

void history_free(struct history *history)
{
	if (history)
		free_outputs(&history->outputs);
	free(history);
}
