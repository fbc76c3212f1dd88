#include "agent/convert/fluent_bit/source.h"

static bool looks_classic(struct str text)
{
	for (struct str line; text.len;) {
		str_cut(&text, '\n', &line);
		line = str_trim(line);
		if (line.len && line.ptr[0] != '#')
			return line.ptr[0] == '[' || line.ptr[0] == '@';
	}
	return true;
}

void source_parse(void *source, const char *path, struct str text)
{
	if (looks_classic(text))
		classic_parse(source, path, text, source_parse);
	else
		yaml_parse(source, path, text, source_parse);
}
