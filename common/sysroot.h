/* All reading of sysfs and procfs. Paths are relative to the root: "sys/devices/system/cpu". */
#pragma once

#include <stdint.h>

#include "common/error.h"
#include "common/idset.h"

struct sysroot {
	int fd;
};

[[nodiscard]] int sysroot_open(struct sysroot *root, const char *directory, struct error *error);
void sysroot_close(struct sysroot *root);

/* A read-only descriptor, or a negative errno. */
[[nodiscard]] int sysroot_open_file(const struct sysroot *root, const char *path, ...)
	PRINTF_LIKE(2, 3);

/* Each returns 0 or a negative errno, and writes its output only on success. */

/* The file in new memory, up to its first NUL and without trailing white space. */
int sysroot_read(const struct sysroot *root, char **text, const char *path, ...) PRINTF_LIKE(3, 4);
int sysroot_read_number(const struct sysroot *root, int64_t *number, const char *path, ...)
	PRINTF_LIKE(3, 4);
int sysroot_read_list(const struct sysroot *root, struct idset *ids, const char *path, ...)
	PRINTF_LIKE(3, 4);
/* For a file in the form "ff,0000010f". */
int sysroot_read_mask(const struct sysroot *root, struct idset *ids, const char *path, ...)
	PRINTF_LIKE(3, 4);
/* Whether the file or directory can be opened for reading. */
[[nodiscard]] int sysroot_check(const struct sysroot *root, const char *path, ...)
	PRINTF_LIKE(2, 3);

struct name_list {
	char **names;
	size_t count;
};

/* The entries of a directory in version order, so box 2 comes before box 10. */
int sysroot_list(const struct sysroot *root, struct name_list *entries, const char *path, ...)
	PRINTF_LIKE(3, 4);
/* The numbers of a directory's entries, such as 0 and 2 for node0 and node2. */
int sysroot_list_ids(const struct sysroot *root, struct idset *ids, const char *directory,
		     const char *prefix);
void name_list_clear(struct name_list *list);
