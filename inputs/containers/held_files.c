#include "inputs/containers/held_files.h"

#include "inputs/filestream/filestream.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNREAD_KEY STR("waiting")

/* Zeroed if it fails. */
static struct stat stat_of(int fd)
{
	struct stat info;

	return fstat(fd, &info) == 0 ? info : (struct stat){0};
}

size_t held_files_count(const struct held_files *held)
{
	const struct kept_file *file;
	size_t count = 0;

	TAILQ_FOREACH (file, &held->files, in_list)
		count++;
	return count;
}

void held_files_add(struct held_files *held, const struct intake *intake, const char *path)
{
	const struct kept_file *file;
	struct stat added;

	if (lstat(path, &added) != 0 || !S_ISREG(added.st_mode))
		return;
	TAILQ_FOREACH (file, &held->files, in_list) {
		struct stat known = stat_of(file->fd);

		if (known.st_dev == added.st_dev && known.st_ino == added.st_ino)
			return;
	}
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd >= 0)
		kept_files_add(&held->files, intake->id, fd, path, NULL, 0);
}

static void note_position(void *context, struct str key, struct str position)
{
	struct held_files *held = context;

	if (!str_equal(key, UNREAD_KEY))
		held->positions = POSITIONS_SOME;
}

/* Then it is not known here how much of the files is unread. */
static bool was_read_before(struct held_files *held, struct intake *intake)
{
	if (held->positions == POSITIONS_UNCHECKED) {
		held->positions = POSITIONS_NONE;
		intake_restore(intake, note_position, held);
	}
	return held->positions == POSITIONS_SOME;
}

void held_files_save(struct held_files *held, struct intake *intake)
{
	const struct kept_file *file;
	struct buf position = {0};
	uint64_t bytes = 0;

	if (TAILQ_EMPTY(&held->files) || was_read_before(held, intake))
		return;
	TAILQ_FOREACH (file, &held->files, in_list)
		bytes += (uint64_t)stat_of(file->fd).st_size;
	filestream_encode_unread(&position, TAILQ_FIRST(&held->files)->path, bytes);
	intake_save(intake, UNREAD_KEY, buf_str(&position));
	buf_free(&position);
}

void held_files_forget(struct held_files *held, struct intake *intake)
{
	intake_forget(intake, UNREAD_KEY);
	held->positions = POSITIONS_UNCHECKED;
}

void held_files_give_up(struct held_files *held, struct intake *intake)
{
	struct kept_file *next;

	for (struct kept_file *file = TAILQ_FIRST(&held->files); file; file = next) {
		struct stat info = stat_of(file->fd);

		next = TAILQ_NEXT(file, in_list);
		if (info.st_nlink > 0 || info.st_size == 0)
			continue;
		intake_report_gap(intake, file->path,
				  was_read_before(held, intake) ? 0 : (uint64_t)info.st_size);
		intake_forget(intake, UNREAD_KEY);
		close(kept_files_take(&held->files, file));
	}
	held_files_save(held, intake);
	held_files_close(held);
}

void held_files_close(struct held_files *held)
{
	while (!TAILQ_EMPTY(&held->files))
		close(kept_files_take(&held->files, TAILQ_FIRST(&held->files)));
}
