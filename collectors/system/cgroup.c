#include "collectors/system/cgroup.h"

#include <errno.h>
#include <string.h>

#define MOUNT "/sys/fs/cgroup"
constexpr int MAX_SLICE_DEPTH = 8;

static const char *find_hierarchy(const struct sysroot *root)
{
	/* Where perf_event is mounted as a version 1 hierarchy, it is not in the unified one. */
	if (sysroot_check(root, "sys/fs/cgroup/perf_event/tasks") == 0)
		return "sys/fs/cgroup/perf_event";
	if (sysroot_check(root, "sys/fs/cgroup/unified/cgroup.controllers") == 0)
		return "sys/fs/cgroup/unified";
	return "sys/fs/cgroup";
}

int cgroup_open(const struct sysroot *root, const char *path)
{
	const char *hierarchy = find_hierarchy(root);

	if (sysroot_check(root, "%s%s/cgroup.procs", hierarchy, path) < 0)
		return -ENOENT;
	/* The kernel may count nothing for the root cgroup. A container's has a cgroup.type. */
	if (strcmp(path, "/") == 0 && sysroot_check(root, "%s/cgroup.type", hierarchy) < 0)
		return -ENOENT;
	return sysroot_open_file(root, "%s%s", hierarchy, path);
}

static bool cgroup_exists(const struct sysroot *root, const char *path)
{
	AUTO_CLOSE int fd = cgroup_open(root, path);

	return fd >= 0;
}

/* systemd keeps every unit directly in a slice, and every slice in another. */
static char *search_slices(const struct sysroot *root, const char *slice, const char *unit,
			   int depth)
{
	AUTO(name_list_clear) struct name_list entries = {};
	char *found = xasprintf("%s/%s", slice, unit);

	if (cgroup_exists(root, found))
		return found;
	free(TAKE(found));
	if (depth < MAX_SLICE_DEPTH)
		sysroot_list(root, &entries, "%s%s", find_hierarchy(root), slice);
	for (size_t i = 0; i < entries.count && !found; i++) {
		const char *suffix = strrchr(entries.names[i], '.');
		AUTO_FREE char *inner = xasprintf("%s/%s", slice, entries.names[i]);

		if (suffix && strcmp(suffix, ".slice") == 0)
			found = search_slices(root, inner, unit, depth + 1);
	}
	return found;
}

/* As in systemctl, a name without a suffix means a service. */
static char *find_unit(const struct sysroot *root, const char *name)
{
	AUTO_FREE char *service = xasprintf("%s.service", name);
	const char *suffix = strrchr(name, '.') ?: "";
	char *found = search_slices(root, "", name, 0);

	/* Avoid a second search if possible: an absent unit is looked up every second. */
	if (found || strcmp(suffix, ".service") == 0 || strcmp(suffix, ".scope") == 0 ||
	    strcmp(suffix, ".slice") == 0)
		return found;
	return search_slices(root, "", service, 0);
}

char *cgroup_find(const struct sysroot *root, const char *name)
{
	if (strncmp(name, MOUNT "/", strlen(MOUNT "/")) == 0 || strcmp(name, MOUNT) == 0)
		name += strlen(MOUNT);
	else if (!strchr(name, '/') && strcmp(name, "..") != 0)
		return find_unit(root, name);
	AUTO_FREE char *path = xasprintf("/%s/", name + strspn(name, "/"));
	if (strstr(path, "/../"))
		return nullptr;
	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
		path[--length] = '\0';
	return cgroup_exists(root, path) ? TAKE(path) : nullptr;
}
