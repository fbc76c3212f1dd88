#include "agent/convert/fluentd/plugin.h"

#include "agent/convert/draft.h"
#include "core/event/json.h"

#include <ctype.h>

const char *plugin_take_type(struct converter *converter, struct directive *section)
{
	const struct directive *old = directive_take(section, "type");
	const struct directive *type = directive_take(section, "@type");

	directive_take(section, "@log_level");
	directive_take(section, "log_level");
	if (!type && !old)
		converter_fail(converter, section, "@type is missing");
	return type || old ? converter_resolve(converter, type ? type : old) : "";
}

const char *plugin_take_id(struct directive *section, const char *fallback)
{
	return directive_take_value(section, "@id", directive_take_value(section, "id", fallback));
}

void plugin_refuse(struct converter *converter, const struct directive *section, const char *type)
{
	if (*type)
		converter_fail(converter, section, "Holdfast has no counterpart of the type %.60s",
			       type);
}

const struct directive *plugin_require(struct converter *converter, struct directive *section,
				       const char *name)
{
	const struct directive *setting = directive_take(section, name);

	if (setting)
		return setting;
	converter_fail(converter, section, "%s is missing", name);
	return directive_add(converter->arena, NULL,
			     (struct directive){section->name, "-", section->file, section->line,
						.is_taken = true});
}

bool plugin_take_truth(struct converter *converter, struct directive *section, const char *name,
		       bool fallback)
{
	return mapping_truth(converter, directive_take(section, name), fallback);
}

static struct value from_json(struct converter *converter, const struct directive *setting,
			      struct value result)
{
	struct arena *arena = converter->arena;
	struct str json = str_from(converter_resolve(converter, setting));
	struct value parsed;
	struct err err;

	if (json_parse(&parsed, arena, json, &err) != 0) {
		converter_fail(converter, setting, "this is not JSON");
		return result;
	}
	for (uint32_t i = 0; i < parsed.count; i++) {
		struct buf text = {0};

		value_add_text(&text, &parsed.members[i].value);
		value_append(arena, &result, arena_copy(arena, parsed.members[i].key),
			     value_string(str_from(draft_literal(arena, buf_str(&text)))));
		buf_free(&text);
	}
	return result;
}

static struct value collection(struct converter *converter, const struct directive *setting,
			       struct value result)
{
	struct arena *arena = converter->arena;
	bool is_hash = result.type == VALUE_OBJECT;

	if (setting && setting->value[0] == (is_hash ? '{' : '['))
		return from_json(converter, setting, result);
	for (struct str rest = str_from(setting ? setting->value : ""), item; rest.len;) {
		struct str key = STR("");

		str_cut(&rest, ',', &item);
		item = str_trim(item);
		if (is_hash)
			str_cut(&item, ':', &key);
		if (item.len || key.len)
			value_append(arena, &result, arena_copy(arena, key),
				     value_string(arena_copy(arena, item)));
	}
	return result;
}

struct value plugin_array(struct converter *converter, const struct directive *setting)
{
	return collection(converter, setting, VALUE_EMPTY_ARRAY);
}

struct value plugin_hash(struct converter *converter, const struct directive *setting)
{
	return collection(converter, setting, VALUE_EMPTY_OBJECT);
}

static void map_as(struct converter *converter, const struct mapping *mapping,
		   struct directive setting, const char *value, struct conf_node *to)
{
	setting.value = value;
	map_text(converter, mapping, &setting, to);
}

void map_seconds(struct converter *converter, const struct mapping *mapping,
		 const struct directive *setting, struct conf_node *to)
{
	const char *value = converter_resolve(converter, setting);
	bool has_unit = strpbrk(value, "smhd");

	map_as(converter, mapping, *setting,
	       arena_printf(converter->arena, "%s%s", value, has_unit ? "" : "s"), to);
}

/* To Fluentd 1m, 1M and 1MB are all 1 MiB. */
void map_bytes(struct converter *converter, const struct mapping *mapping,
	       const struct directive *setting, struct conf_node *to)
{
	struct str rest = str_from(converter_resolve(converter, setting));
	struct str digits = str_take_while(&rest, isdigit);

	map_as(converter, mapping, *setting,
	       rest.len ? arena_printf(converter->arena, "%.*s%ciB", STR_ARG(digits),
				       toupper((unsigned char)rest.ptr[0]))
			: digits.ptr,
	       to);
}

void map_array(struct converter *converter, const struct mapping *mapping,
	       const struct directive *setting, struct conf_node *to)
{
	struct value items = plugin_array(converter, setting);

	for (uint32_t i = 0; i < items.count; i++)
		DRAFT_SET(to, "{$1: [$2]}", mapping->key, items.members[i].value.text.ptr);
}

void map_hash(struct converter *converter, const struct mapping *mapping,
	      const struct directive *setting, struct conf_node *to)
{
	struct value pairs = plugin_hash(converter, setting);

	for (uint32_t i = 0; i < pairs.count; i++) {
		const char *value = pairs.members[i].value.text.ptr;

		DRAFT_SET(to, "{$1: {$2: $3}}", mapping->key, pairs.members[i].key.ptr,
			  mapping->text ? draft_literal_format(converter->arena, value) : value);
	}
}

void map_tls_version(struct converter *converter, const struct mapping *mapping,
		     const struct directive *setting, struct conf_node *to)
{
	if (str_ends_with(str_from(converter_resolve(converter, setting)), STR("1_3")))
		DRAFT_SET(to, "{ssl.supported_protocols: [TLSv1.3]}");
}
