#include "agent/convert/fluent_bit/words.h"

const char *words_take(struct arena *arena, struct str *rest, const char *quotes)
{
	struct buf word = {0};

	*rest = str_trim(*rest);
	if (rest->len == 0)
		return NULL;
	char end = (char)(str_take_one_of(rest, quotes) ? rest->ptr[-1] : ' ');
	while (rest->len && !str_take_char(rest, end)) {
		if (end != ' ' && rest->len > 1 && rest->ptr[0] == '\\' && rest->ptr[1] == end)
			*rest = str_skip(*rest, 1);
		buf_add_char(&word, rest->ptr[0]);
		*rest = str_skip(*rest, 1);
	}
	return arena_take(arena, &word).ptr;
}

bool words_split(struct converter *converter, const struct directive *setting, const char **words,
		 size_t count, const char *usage)
{
	struct str rest = str_from(setting->value);

	for (size_t i = 0; i < count; i++)
		words[i] = words_take(converter->arena, &rest, "\"");
	if (words[count - 1] && str_trim(rest).len == 0)
		return true;
	converter_fail(converter, setting, "expected %s; put double quotes around text with spaces",
		       usage);
	return false;
}

const char *words_take_item(struct converter *converter, struct str *rest)
{
	for (struct str item; rest->len && converter_count(converter);) {
		str_cut(rest, ',', &item);
		if (str_trim(item).len)
			return arena_copy(converter->arena, str_trim(item)).ptr;
	}
	return NULL;
}
