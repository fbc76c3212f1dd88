#include "inputs/kept_files.h"

#include "core/base/mem.h"

void kept_files_add(struct kept_files *files, const char *input_id, int fd, const char *path,
		    const char *symlink, uint64_t lost_bytes)
{
	struct kept_file *file = mem_alloc(sizeof(*file));

	file->input_id = mem_strdup(input_id);
	file->fd = fd;
	file->path = mem_strdup(path);
	file->symlink = symlink ? mem_strdup(symlink) : NULL;
	file->lost_bytes = lost_bytes;
	TAILQ_INSERT_TAIL(files, file, in_list);
}

int kept_files_take(struct kept_files *files, struct kept_file *file)
{
	int fd = file->fd;

	TAILQ_REMOVE(files, file, in_list);
	free(file->input_id);
	free(file->path);
	free(file->symlink);
	free(file);
	return fd;
}
