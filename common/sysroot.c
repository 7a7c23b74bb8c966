#include "common/sysroot.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Far above any file that is read whole. */
constexpr int LARGEST_FILE = 16 << 20;

int sysroot_open(struct sysroot *root, const char *directory, struct error *error)
{
	root->fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int r = root->fd < 0 ? -errno : 0;
	return r < 0 ? FAIL(error, r, "cannot open %s: %s", directory, strerror(-r)) : 0;
}

void sysroot_close(struct sysroot *root)
{
	close_pointee(&root->fd);
	root->fd = -1;
}

PRINTF_LIKE(2, 0) static int open_formatted(const struct sysroot *root, const char *format,
					    va_list arguments)
{
	char path[PATH_MAX];

	if ((size_t)vsnprintf(path, sizeof(path), format, arguments) >= sizeof(path))
		return -ENAMETOOLONG;
	int fd = openat(root->fd, path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* Opens the path that the calling function's own variable arguments spell. */
#define OPEN_ARGUMENTS(root, path)                                                                 \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, path);                                                        \
		int fd_ = open_formatted(root, path, arguments_);                                  \
		va_end(arguments_);                                                                \
		fd_;                                                                               \
	})

int sysroot_open_file(const struct sysroot *root, const char *path, ...)
{
	return OPEN_ARGUMENTS(root, path);
}

int sysroot_check(const struct sysroot *root, const char *path, ...)
{
	AUTO_CLOSE int fd = OPEN_ARGUMENTS(root, path);

	return fd < 0 ? fd : 0;
}

/* Closes `opened`, or passes it on if it is a negative errno. */
static int read_text(int opened, char **text)
{
	AUTO_CLOSE int fd = opened;
	AUTO_FREE char *buffer = nullptr;
	size_t length = 0, size = 0;
	ssize_t got;

	if (fd < 0)
		return fd;
	do {
		if (length + 1 >= size) {
			if (size >= LARGEST_FILE)
				return -EFBIG;
			size = size ? 2 * size : 256;
			buffer = xresize(buffer, length, size, 1);
		}
		got = read(fd, buffer + length, size - length - 1);
		if (got < 0)
			return -errno;
		length += (size_t)got;
	} while (got > 0);

	length = strnlen(buffer, length);
	while (length > 0 && isspace((unsigned char)buffer[length - 1]))
		length--;
	buffer[length] = '\0';
	*text = TAKE(buffer);
	return 0;
}

int sysroot_read(const struct sysroot *root, char **text, const char *path, ...)
{
	return read_text(OPEN_ARGUMENTS(root, path), text);
}

int sysroot_read_number(const struct sysroot *root, int64_t *number, const char *path, ...)
{
	AUTO_FREE char *text = nullptr;
	int r = read_text(OPEN_ARGUMENTS(root, path), &text);
	char *end;

	if (!text)
		return r;
	errno = 0;
	int64_t value = strtoll(text, &end, 10);
	if (end == text || *end)
		return -EINVAL;
	if (errno)
		return -ERANGE;
	*number = value;
	return 0;
}

int sysroot_read_list(const struct sysroot *root, struct idset *ids, const char *path, ...)
{
	AUTO_FREE char *text = nullptr;
	int r = read_text(OPEN_ARGUMENTS(root, path), &text);

	return text ? idset_parse(ids, text) : r;
}

int sysroot_read_mask(const struct sysroot *root, struct idset *ids, const char *path, ...)
{
	AUTO_FREE char *text = nullptr;
	int r = read_text(OPEN_ARGUMENTS(root, path), &text);

	return text ? idset_parse_mask(ids, text) : r;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

int sysroot_list(const struct sysroot *root, struct name_list *entries, const char *path, ...)
{
	AUTO_CLOSE int fd = OPEN_ARGUMENTS(root, path);
	AUTO_FREE struct dirent **found = nullptr;

	if (fd < 0)
		return fd;
	int count = scandirat(fd, ".", &found, is_visible, versionsort);
	if (count < 0)
		return -errno;
	*entries = (struct name_list){};
	for (int i = 0; i < count; i++) {
		*APPEND(entries->names, entries->count) = xstrdup(found[i]->d_name);
		free(found[i]);
	}
	return 0;
}

int sysroot_list_ids(const struct sysroot *root, struct idset *ids, const char *directory,
		     const char *prefix)
{
	AUTO(name_list_clear) struct name_list entries = {};
	size_t length = strlen(prefix);
	int r = sysroot_list(root, &entries, "%s", directory);

	if (r < 0)
		return r;
	idset_clear(ids);
	for (size_t i = 0; i < entries.count; i++) {
		const char *name = entries.names[i];
		char *end;

		if (strncmp(name, prefix, length) != 0 || !isdigit((unsigned char)name[length]))
			continue;
		unsigned long id = strtoul(name + length, &end, 10);
		if (!*end && id <= IDSET_LARGEST_ID)
			idset_add(ids, (int)id);
	}
	return 0;
}

void name_list_clear(struct name_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->names[i]);
	free(list->names);
	*list = (struct name_list){};
}
