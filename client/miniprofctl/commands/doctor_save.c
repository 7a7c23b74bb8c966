#include "client/miniprofctl/commands/doctor_save.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "client/miniprofctl/format/output.h"
#include "common/log.h"
#include "common/text.h"

#define CPUS "sys/devices/system/cpu/"
#define NODES "sys/devices/system/node/"
#define PMUS "sys/bus/event_source/devices/"
#define CPUINFO "proc/cpuinfo"

/*
 * The allowlist of files to copy, as fnmatch(3) patterns with FNM_EXTMATCH. A pattern that ends in
 * a slash names a directory that is created even if it is empty.
 */
static const char *const patterns[] = {
	CPUINFO,
	"proc/@(meminfo|stat)",
	"proc/sys/kernel/@(nmi_watchdog|perf_event_paranoid)",
	"proc/sys/vm/numa_stat",
	CPUS "@(online|isolated|nohz_full)",
	CPUS "cpu+([0-9])/",
	CPUS "cpu+([0-9])/online",
	CPUS "cpu+([0-9])/topology/physical_package_id",
	CPUS "cpu+([0-9])/topology/@(thread_siblings|core_siblings|core_cpus|package_cpus)?(_list)",
	NODES "online",
	NODES "node+([0-9])/",
	NODES "node+([0-9])/@(cpulist|cpumap|meminfo|numastat|vmstat)",
	NODES "node+([0-9])/hugepages/*/@(nr|free)_hugepages",
	"sys/kernel/mm/hugepages/*/@(nr|free)_hugepages",
	"sys/kernel/security/lockdown",
	"sys/module/msr/parameters/allow_writes",
	PMUS,
	PMUS "*/@(type|cpus|cpumask)",
	PMUS "*/@(caps|events|format)/*",
};

/* Some boards put a serial number among these. */
static const char cpuinfo_keys[] = "@(processor|vendor_id|cpu family|model|model name|stepping|"
				   "flags|Features|CPU @(implementer|architecture|variant|part|"
				   "revision))";

struct copy {
	const struct sysroot *from;
	const char *directory;
	int directory_fd;
	int file_count;
};

static void warn_unless_absent(const char *path, int result)
{
	if (result < 0 && result != -ENOENT && result != -ENOTDIR)
		log_warning("skipping %s: %s", path, strerror(-result));
}

static int report_write_error(const struct copy *copy, const char *path, struct error *error)
{
	int cause = errno;

	return FAIL(error, -cause, "cannot write %s/%s: %s", copy->directory, path,
		    strerror(cause));
}

/* Creates each component of `path` that a slash follows. */
static int make_directories(const struct copy *copy, const char *path, struct error *error)
{
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		AUTO_FREE char *parent = xstrndup(path, slash - path);

		if (mkdirat(copy->directory_fd, parent, 0777) < 0 && errno != EEXIST)
			return report_write_error(copy, parent, error);
	}
	return 0;
}

static void print_first_cpu(FILE *file, char *cpuinfo)
{
	for (char *line; (line = strsep(&cpuinfo, "\n")) && *text_trim(line);) {
		AUTO_FREE char *key = xstrndup(line, strcspn(line, ":"));

		if (fnmatch(cpuinfo_keys, text_trim(key), FNM_EXTMATCH) == 0)
			fprintf(file, "%s\n", line);
	}
}

static int copy_file(struct copy *copy, const char *path, struct error *error)
{
	AUTO_FREE char *text = nullptr;
	int r = sysroot_read(copy->from, &text, "%s", path);

	warn_unless_absent(path, r);
	if (r < 0)
		return 0;
	r = make_directories(copy, path, error);
	if (r < 0)
		return r;
	int fd = openat(copy->directory_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0)
		return report_write_error(copy, path, error);
	FILE *file = fdopen(fd, "w");
	if (!file)
		out_of_memory();
	if (strcmp(path, CPUINFO) == 0)
		print_first_cpu(file, text);
	else
		fprintf(file, "%s\n", text);
	r = ferror(file);
	if (fclose(file) != 0 || r != 0)
		return report_write_error(copy, path, error);
	copy->file_count++;
	return 0;
}

/* Replaces each directory in `paths` by its entries that match `component`, plus `separator`. */
static void expand_component(const struct sysroot *root, struct name_list *paths,
			     const char *component, const char *separator)
{
	struct name_list matches = {};

	ARRAY_FOREACH(path, paths->names, paths->count) {
		AUTO(name_list_clear) struct name_list entries = {};

		warn_unless_absent(*path, sysroot_list(root, &entries, "./%s", *path));
		ARRAY_FOREACH(name, entries.names, entries.count)
			if (fnmatch(component, *name, FNM_EXTMATCH) == 0)
				*APPEND(matches.names, matches.count) =
					xasprintf("%s%s%s", *path, *name, separator);
	}
	name_list_clear(paths);
	*paths = matches;
}

static int copy_matches(struct copy *copy, const char *pattern, struct error *error)
{
	AUTO(name_list_clear) struct name_list paths = {};
	AUTO_FREE char *components = xstrdup(pattern);
	char *rest = components;
	int r = 0;

	*APPEND(paths.names, paths.count) = xstrdup("");
	while (rest && *rest) {
		const char *component = strsep(&rest, "/");

		expand_component(copy->from, &paths, component, rest ? "/" : "");
	}
	for (size_t i = 0; r == 0 && i < paths.count; i++)
		r = rest ? make_directories(copy, paths.names[i], error)
			 : copy_file(copy, paths.names[i], error);
	return r;
}

static int open_empty_directory(struct sysroot *target, const char *directory, struct error *error)
{
	AUTO(name_list_clear) struct name_list entries = {};
	int r = mkdir(directory, 0777) < 0 ? -errno : 0;

	if (r < 0 && r != -EEXIST)
		return FAIL(error, r, "cannot create %s: %s", directory, strerror(-r));
	r = sysroot_open(target, directory, error);
	if (r < 0)
		return r;
	r = sysroot_list(target, &entries, ".");
	if (r < 0)
		return FAIL(error, r, "cannot read %s: %s", directory, strerror(-r));
	if (entries.count > 0)
		return FAIL(error, -ENOTEMPTY,
			    "%s is not empty; --save needs a new or empty directory", directory);
	return 0;
}

int doctor_save_sysroot(const struct sysroot *root, const char *directory, struct error *error)
{
	AUTO(sysroot_close) struct sysroot target = { .fd = -1 };
	struct copy copy = { .from = root, .directory = directory };
	int r = sysroot_check(root, CPUS);

	if (r < 0)
		return FAIL(error, r, "cannot read " CPUS ": %s", strerror(-r));
	r = open_empty_directory(&target, directory, error);
	copy.directory_fd = target.fd;
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(patterns); i++)
		r = copy_matches(&copy, patterns[i], error);
	if (r == 0)
		output_print_wrapped("", "Saved %d files in %s, for 'miniprofd --plan --sysroot'.",
				     copy.file_count, directory);
	return r;
}
