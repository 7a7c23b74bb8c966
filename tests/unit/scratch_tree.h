/* A temporary sysroot that a test fills with files. Each test gets a new, empty one. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/sysroot.h"
#include "tests/unit/remove_tree.h"

#define TREE_TEST(test) cmocka_unit_test_setup_teardown(test, tree_create, tree_remove)

#define assert_ids(set, list)                                                                      \
	do {                                                                                       \
		AUTO_FREE char *formatted_ = idset_format(set);                                    \
		assert_string_equal(formatted_, list);                                             \
	} while (0)

static char *tree_path;
static struct sysroot tree;

static inline int tree_create(void **)
{
	const char *parent = getenv("TMPDIR");
	struct error error;

	tree_path = xasprintf("%s/miniprof-tree-XXXXXX", parent ? parent : "/tmp");
	return mkdtemp(tree_path) ? sysroot_open(&tree, tree_path, &error) : -1;
}

static inline int tree_remove(void **)
{
	AUTO_FREE char *path = TAKE(tree_path);

	sysroot_close(&tree);
	return remove_tree(path);
}

/* Rewrites in place, so that an open descriptor sees the new text, as in sysfs. */
static inline void tree_put(const char *path, const char *text)
{
	AUTO_CLOSE int fd = -1;

	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		AUTO_FREE char *parent = xstrndup(path, (size_t)(slash - path));

		assert_true(mkdirat(tree.fd, parent, 0755) == 0 || errno == EEXIST);
	}
	fd = openat(tree.fd, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	assert_int_equal(dprintf(fd, "%s\n", text), strlen(text) + 1);
}

static inline void assert_contains(const char *text, const char *part)
{
	if (!text || !strstr(text, part))
		fail_msg("'%s' is not in '%s'", part, text ? text : "(null)");
}
