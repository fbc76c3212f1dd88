/* Bringing the spool's classes in line with the configuration. A class that is no longer named
 * keeps its events, cursors and period, and is delivered as before. */
#include "spool/state.h"

#include "core/base/bytes.h"
#include "core/base/units.h"
#include "spool/consumers/cursors.h"
#include "spool/format/on_request.h"

enum { HOLDFAST_PRIORITY = 4 };

static bool is_same(const struct spool_class *cls, const struct class_config *config)
{
	return cls->is_configured && cls->config.priority == config->priority &&
	       cls->config.reserve == config->reserve && cls->config.max_size == config->max_size &&
	       cls->config.when_full == config->when_full &&
	       cls->configured_retain_ms == config->retain_ms;
}

/* Events that are stored, or staged, stay as they are. */
static void set_sending(struct spool *spool, const struct spool_class *cls, bool is_on_request)
{
	struct buf end = {0};

	if (is_on_request == on_request_is_set(&spool->view.ledger, cls))
		return;
	staging_cut_blocks(&spool->staged);
	buf_add_varint(&end, is_on_request ? UINT64_MAX : spool->staged.classes[cls->id].next_seq);
	spool_set_value(spool, on_request_key(cls).text, buf_str(&end));
	buf_free(&end);
}

static void configure(struct spool *spool, struct spool_class *cls, struct class_config config)
{
	uint64_t wanted_ms = config.retain_ms;

	if (!is_same(cls, &config))
		staging_note_change(&spool->staged);
	set_sending(spool, cls, config.send == SEND_ON_REQUEST);
	config.name = cls->name;
	config.retain_ms = cls->config.retain_ms == UNKNOWN_PERIOD_MS ? 0 : cls->config.retain_ms;
	cls->config = config;
	cls->configured_retain_ms = wanted_ms;
	cls->is_configured = true;
	if (wanted_ms > config.retain_ms)
		retention_set(spool, cls, wanted_ms, NULL);
	if (wanted_ms < config.retain_ms)
		log_warn("spool: retain%s is %s, but the spool keeps events for %s, and goes on "
			 "doing so until `holdfast retention --confirm%s%s` confirms the shorter "
			 "period",
			 of_class(cls->name).text, units_duration(wanted_ms).text,
			 units_duration(config.retain_ms).text,
			 cls->id == CLASS_DEFAULT ? "" : " --class ",
			 cls->id == CLASS_DEFAULT ? "" : cls->name);
	cursors_add_class(spool, cls);
}

struct class_config spool_default_class(const struct spool_config *config)
{
	ARRAY_EACH (item, &config->classes)
		if (strcmp(item->name, DEFAULT_CLASS_NAME) == 0)
			return *item;
	return (struct class_config){.name = DEFAULT_CLASS_NAME,
				     .priority = DEFAULT_CLASS_PRIORITY,
				     .reserve = CLASS_RESERVE_AUTO,
				     .retain_ms = config->retain_ms,
				     .when_full = config->when_full};
}

static void configure_holdfast(struct spool *spool)
{
	struct ledger *ledger = &spool->view.ledger;
	struct spool_class *cls = ledger_class(ledger, CLASS_HOLDFAST);

	cls->configured_retain_ms = ledger_default(ledger)->config.retain_ms;
	cls->config = (struct class_config){cls->name, HOLDFAST_PRIORITY,
					    .retain_ms = cls->configured_retain_ms,
					    .when_full = SPOOL_DROP_OLDEST};
}

int spool_check_classes(struct spool *spool, const struct spool_config *config, struct err *err)
{
	size_t count = spool->view.ledger.classes.count;

	ARRAY_EACH (item, &config->classes)
		count += !ledger_named_class(&spool->view.ledger, item->name);
	if (count <= MAX_CLASSES && config->classes.count <= MAX_CONFIGURED_CLASSES)
		return 0;
	return err_set(err, -E2BIG,
		       "the spool %s would have had more than %d classes: use a name that it knows",
		       spool->view.folder.path, MAX_CLASSES);
}

void spool_set_classes(struct spool *spool, const struct spool_config *config)
{
	struct ledger *ledger = &spool->view.ledger;
	uint64_t named = 0;

	configure(spool, ledger_default(ledger), spool_default_class(config));
	configure_holdfast(spool);
	for (size_t i = 0; i < config->classes.count; i++) {
		const struct class_config *item = &config->classes.items[i];
		struct spool_class *cls = ledger_named_class(ledger, item->name);

		if (!cls) {
			cls = ledger_class(ledger, (uint8_t)ledger->classes.count);
			class_set_name(cls, str_from(item->name));
		}
		if (cls->id != CLASS_DEFAULT)
			configure(spool, cls, *item);
		spool->staged.class_ids[FIRST_CONFIGURED_CLASS + i] = cls->id;
		named |= UINT64_C(1) << cls->id;
	}
	ARRAY_EACH (cls, &ledger->classes) {
		if (cls->id > CLASS_AUDIT && cls->is_configured && !(named >> cls->id & 1)) {
			cls->is_configured = false;
			staging_note_change(&spool->staged);
		}
	}
}

const uint8_t *spool_writer(const struct spool *spool, unsigned class_id)
{
	return spool->staged.classes[class_id].writer_id;
}

size_t spool_class_count(const struct spool *spool)
{
	return spool->view.ledger.classes.count;
}

const struct class_config *spool_class(const struct spool *spool, unsigned class_id)
{
	return &spool->view.ledger.classes.items[class_id].config;
}

bool spool_class_is_sent(unsigned class_id)
{
	return class_id != CLASS_AUDIT;
}

int spool_find_class(struct spool *spool, const char *name, unsigned *class_id, struct err *err)
{
	struct spool_class *cls;
	int rc = ledger_find_class(&spool->view.ledger, name, &cls, err);

	*class_id = rc == 0 ? cls->id : CLASS_DEFAULT;
	return rc;
}
