#include "pipeline/kubernetes/splitter.h"

#include <ctype.h>

static uint64_t item_depth(const struct splitter *splitter)
{
	return splitter->is_list ? 2 : 0;
}

static void follow_string(struct splitter *splitter, char byte)
{
	splitter->is_in_string = splitter->is_escaped || byte != '"';
	splitter->is_escaped = !splitter->is_escaped && byte == '\\';
}

static void open_bracket(struct splitter *splitter, char byte)
{
	if (splitter->depth == 1)
		splitter->is_in_array = byte == '[';
	if (splitter->depth == item_depth(splitter) && byte == '{' &&
	    (splitter->is_in_array || !splitter->is_list))
		splitter->is_in_item = true;
	splitter->depth++;
}

static void end_item(struct splitter *splitter, splitter_fn take, void *context)
{
	take(context,
	     splitter->item.len <= SPLITTER_LARGEST_ITEM ? buf_str(&splitter->item) : STR_NONE);
	scratch_reset(&splitter->item);
	splitter->is_in_item = false;
	if (splitter->is_list)
		buf_add_char(&splitter->rest, '0');
}

bool splitter_feed(struct splitter *splitter, struct str bytes, splitter_fn take, void *context)
{
	for (size_t at = 0; at < bytes.len; at++) {
		char byte = bytes.ptr[at];

		if (splitter->is_in_string)
			follow_string(splitter, byte);
		else if (isspace((unsigned char)byte) && !splitter->is_in_item)
			continue;
		else if (byte == '"')
			splitter->is_in_string = true;
		else if (byte == '{' || byte == '[')
			open_bracket(splitter, byte);
		else if ((byte == '}' || byte == ']') && splitter->depth-- == 0)
			return false;

		if (!splitter->is_in_item)
			buf_add_char(&splitter->rest, byte);
		else if (splitter->item.len <= SPLITTER_LARGEST_ITEM)
			buf_add_char(&splitter->item, byte);
		if (splitter->is_in_item && splitter->depth == item_depth(splitter))
			end_item(splitter, take, context);
		if (splitter->rest.len > SPLITTER_LARGEST_REST)
			return false;
	}
	return true;
}

void splitter_free(struct splitter *splitter)
{
	buf_free(&splitter->rest);
	buf_free(&splitter->item);
}
