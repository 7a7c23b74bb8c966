#include "common/sysroot.h"
#include "tests/unit/scratch_tree.h"

static void text_ends_at_nul_and_is_trimmed(void **)
{
	AUTO_CLOSE int fd = openat(tree.fd, "file7", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	AUTO_FREE char *text = nullptr;

	assert_int_equal(write(fd, "0-3 \r\n\0junk", 11), 11);
	assert_int_equal(sysroot_read(&tree, &text, "file%d", 7), 0);
	assert_string_equal(text, "0-3");
}

static void reads_any_length(void **)
{
	for (int length = 250; length < 520; length++) {
		AUTO_FREE char *written = xasprintf("%0*d", length, 1);
		AUTO_FREE char *text = nullptr;

		tree_put("file", written);
		assert_int_equal(sysroot_read(&tree, &text, "file"), 0);
		assert_string_equal(text, written);
	}
}

static void failure_leaves_the_number_alone(void **)
{
	int64_t number = 0;

	tree_put("good", "-1");
	tree_put("junk", "12x");
	tree_put("empty", "");
	tree_put("huge", "99999999999999999999");
	assert_int_equal(sysroot_read_number(&tree, &number, "good"), 0);
	assert_int_equal(sysroot_read_number(&tree, &number, "junk"), -EINVAL);
	assert_int_equal(sysroot_read_number(&tree, &number, "empty"), -EINVAL);
	assert_int_equal(sysroot_read_number(&tree, &number, "huge"), -ERANGE);
	assert_int_equal(sysroot_read_number(&tree, &number, "absent"), -ENOENT);
	assert_int_equal(sysroot_read_number(&tree, &number, "%9000d", 1), -ENAMETOOLONG);
	assert_int_equal(number, -1);
}

static void lists_in_version_order(void **)
{
	AUTO(name_list_clear) struct name_list list = {};
	AUTO(idset_clear) struct idset ids = {};

	tree_put("d/box10", "");
	tree_put("d/box2", "");
	tree_put("d/box3x", "");
	tree_put("d/boxes", "");
	assert_int_equal(sysroot_list(&tree, &list, "d"), 0);
	assert_int_equal(list.count, 4);
	assert_string_equal(list.names[0], "box2");
	assert_string_equal(list.names[2], "box10");
	assert_int_equal(sysroot_list_ids(&tree, &ids, "d", "box"), 0);
	assert_ids(&ids, "2,10");
}

static void missing_root_is_named(void **)
{
	AUTO_FREE char *path = xasprintf("%s/absent", tree_path);
	struct sysroot root;
	struct error error;

	assert_int_equal(sysroot_open(&root, path, &error), -ENOENT);
	assert_contains(error.message, path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(text_ends_at_nul_and_is_trimmed), TREE_TEST(reads_any_length),
		TREE_TEST(failure_leaves_the_number_alone), TREE_TEST(lists_in_version_order),
		TREE_TEST(missing_root_is_named),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
