#include "spool/format/ledger.h"

void ledger_init(struct ledger *ledger)
{
	static const char *const names[] = {DEFAULT_CLASS_NAME, "holdfast", "holdfast-audit"};

	for (size_t id = 0; id < ARRAY_SIZE(names); id++) {
		class_init(&ledger->classes.items[id], (uint8_t)id, names[id]);
		ledger->classes.items[id].is_configured = true;
	}
	ledger->classes.count = ARRAY_SIZE(names);
}

struct spool_class *ledger_class(struct ledger *ledger, uint8_t id)
{
	for (; ledger->classes.count <= id; ledger->classes.count++)
		class_init(&ledger->classes.items[ledger->classes.count],
			   (uint8_t)ledger->classes.count, NULL);
	return &ledger->classes.items[id];
}

struct spool_class *ledger_named_class(struct ledger *ledger, const char *name)
{
	ARRAY_EACH (cls, &ledger->classes)
		if (strcmp(cls->name, name) == 0)
			return cls;
	return NULL;
}

static int not_found(const char *kind, const char *name, struct buf *known, struct err *err)
{
	err_set(err, -ENOENT, "the spool knows no %s \"%s\"; it knows %s", kind, name,
		known->len ? buf_cstr(known) : "none");
	buf_free(known);
	return -ENOENT;
}

int ledger_find_class(struct ledger *ledger, const char *name, struct spool_class **cls,
		      struct err *err)
{
	struct buf known = {0};

	*cls = ledger_named_class(ledger, name);
	if (*cls && (*cls)->id != CLASS_AUDIT)
		return 0;
	ARRAY_EACH (other, &ledger->classes)
		if (other->id != CLASS_AUDIT)
			buf_printf(&known, "%s%s", known.len ? ", " : "", other->name);
	return not_found("class", name, &known, err);
}

int ledger_find_account(const struct ledger *ledger, const char *id, struct account **account,
			struct err *err)
{
	struct buf known = {0};

	*account = class_account(ledger_default(ledger), id);
	if (*account)
		return 0;
	ARRAY_EACH (other, &ledger_default(ledger)->accounts)
		buf_printf(&known, "%s%s", known.len ? ", " : "", other->id);
	return not_found("output", id, &known, err);
}

bool ledger_retains(const struct ledger *ledger)
{
	ARRAY_EACH (cls, &ledger->classes)
		if (cls->config.retain_ms)
			return true;
	return ledger->holds.count > 0;
}

bool ledger_holds(const struct ledger *ledger, const struct spool_class *cls)
{
	ARRAY_EACH (hold, &ledger->holds)
		if (hold_has_class(hold, cls))
			return true;
	return false;
}

struct ledger_value *ledger_value(const struct ledger *ledger, const char *key)
{
	ARRAY_EACH (value, &ledger->values)
		if (strcmp(value->key, key) == 0)
			return value;
	return NULL;
}

void ledger_remove_value(struct ledger *ledger, struct ledger_value *value)
{
	free(value->key);
	buf_free(&value->bytes);
	array_remove(&ledger->values, array_index(&ledger->values, value), 1);
}

void ledger_remove_hold(struct ledger *ledger, struct hold *hold)
{
	free(hold->reason);
	free(hold->user);
	free(hold->class_name);
	free(hold->tag);
	array_remove(&ledger->holds, array_index(&ledger->holds, hold), 1);
}

void ledger_remove_gap(struct ledger *ledger, struct gap *gap)
{
	free(gap->output);
	free(gap->input);
	free(gap->path);
	array_remove(&ledger->gaps, array_index(&ledger->gaps, gap), 1);
}

void ledger_clear_current(struct ledger *ledger)
{
	ARRAY_EACH (cls, &ledger->classes)
		class_clear(cls);
	ledger->clock = (struct ledger_clock){0};
	while (ledger->holds.count)
		ledger_remove_hold(ledger, array_last(&ledger->holds));
	while (ledger->values.count)
		ledger_remove_value(ledger, array_last(&ledger->values));
}

void ledger_clear_history(struct ledger *ledger)
{
	while (ledger->gaps.count)
		ledger_remove_gap(ledger, array_last(&ledger->gaps));
	ARRAY_EACH (record, &ledger->records)
		free(*record);
	ledger->records.count = 0;
	free(ledger->head);
	ledger->head = NULL;
	ARRAY_EACH (cls, &ledger->classes)
		cls->corrections.count = 0;
}

void ledger_release(struct ledger *ledger)
{
	ledger_clear_current(ledger);
	ledger_clear_history(ledger);
	ARRAY_EACH (cls, &ledger->classes)
		class_free(cls);
	free(ledger->holds.items);
	free(ledger->values.items);
	free(ledger->gaps.items);
	free(ledger->records.items);
}
