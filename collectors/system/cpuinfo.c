#include "collectors/system/cpuinfo.h"

#include <stdio.h>
#include <string.h>

#include "common/text.h"

static enum cpu_vendor parse_x86_vendor(const char *id)
{
	if (strcmp(id, "GenuineIntel") == 0)
		return CPU_VENDOR_INTEL;
	if (strcmp(id, "AuthenticAMD") == 0 || strcmp(id, "HygonGenuine") == 0)
		return CPU_VENDOR_AMD;
	return CPU_VENDOR_UNKNOWN;
}

static void parse_field(struct cpu_model *model, const char *key, const char *value)
{
	unsigned number = (unsigned)strtoul(value, nullptr, 0);

	if (strcmp(key, "vendor_id") == 0) {
		model->vendor = parse_x86_vendor(value);
	} else if (strcmp(key, "cpu family") == 0) {
		model->family = number;
	} else if (strcmp(key, "model") == 0) {
		model->model = number;
	} else if (strcmp(key, "CPU implementer") == 0) {
		model->vendor = CPU_VENDOR_ARM;
		model->implementer = number;
	} else if (strcmp(key, "CPU part") == 0) {
		model->part = number;
	} else if (!model->flags && (strcmp(key, "flags") == 0 || strcmp(key, "Features") == 0)) {
		model->flags = xstrdup(value);
	}
}

void cpu_model_read(struct cpu_model *model, const struct sysroot *root)
{
	int fd = sysroot_open_file(root, "proc/cpuinfo");
	AUTO_FREE char *line = nullptr;
	size_t size = 0;

	*model = (struct cpu_model){};
	if (fd < 0)
		return;
	FILE *file = fdopen(fd, "r");
	if (!file)
		out_of_memory();
	/* The kernel generates each CPU's block on demand, so stop after the first. */
	while (getline(&line, &size, file) > 0 && *text_trim(line)) {
		char *value = line;
		char *key = strsep(&value, ":");

		if (value)
			parse_field(model, text_trim(key), text_trim(value));
	}
	fclose(file);
}

void cpu_model_clear(struct cpu_model *model)
{
	free(model->flags);
	*model = (struct cpu_model){};
}

bool cpu_model_has_flag(const struct cpu_model *model, const char *flag)
{
	for (const char *word = model->flags; word && *word; word += strspn(word, " ")) {
		size_t length = strcspn(word, " ");

		if (length == strlen(flag) && strncmp(word, flag, length) == 0)
			return true;
		word += length;
	}
	return false;
}
