#include "collectors/pmu/pmu.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <string.h>

static void read_pmu(struct pmu_list *list, const char *name, const struct sysroot *root,
		     const struct topology *topology)
{
	struct pmu pmu = {};
	int64_t type;

	if (sysroot_read_number(root, &type, PMU_DIRECTORY "/%s/type", name) < 0)
		return;
	pmu.type = (uint32_t)type;
	if (sysroot_read_list(root, &pmu.cpus, PMU_DIRECTORY "/%s/cpus", name) == 0) {
		pmu.kind = PMU_CORE;
	} else if (sysroot_read_list(root, &pmu.cpus, PMU_DIRECTORY "/%s/cpumask", name) == 0) {
		pmu.kind = PMU_SHARED;
	} else {
		pmu.kind = type == PERF_TYPE_RAW || strcmp(name, "cpu") == 0 ? PMU_CORE : PMU_FREE;
		idset_add_all(&pmu.cpus, &topology->online);
	}
	pmu.name = xstrdup(name);
	idset_intersect(&pmu.cpus, &topology->online);
	*APPEND(list->pmus, list->count) = pmu;
}

void pmu_list_read(struct pmu_list *list, const struct sysroot *root,
		   const struct topology *topology)
{
	AUTO(name_list_clear) struct name_list entries = {};

	*list = (struct pmu_list){};
	sysroot_list(root, &entries, PMU_DIRECTORY);
	for (size_t i = 0; i < entries.count; i++)
		read_pmu(list, entries.names[i], root, topology);
}

void pmu_list_clear(struct pmu_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->pmus[i].name);
		idset_clear(&list->pmus[i].cpus);
	}
	free(list->pmus);
	*list = (struct pmu_list){};
}

const struct pmu *pmu_find(const struct pmu_list *list, const char *name)
{
	return ARRAY_FIND(pmu, list->pmus, list->count, strcmp(pmu->name, name) == 0);
}

static bool has_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool pmu_name_starts_with(const struct pmu *pmu, const char *prefix)
{
	return has_prefix(pmu->name, prefix);
}

bool pmu_list_has_core(const struct pmu_list *list)
{
	return ARRAY_FIND(pmu, list->pmus, list->count, pmu->kind == PMU_CORE);
}

bool pmu_is_hybrid(const struct pmu *pmu)
{
	return pmu->kind == PMU_CORE && has_prefix(pmu->name, "cpu_");
}

char *pmu_unit_name(const struct pmu *pmu)
{
	const char *suffix = strrchr(pmu->name, '_');

	if (pmu->kind == PMU_SHARED && suffix && isdigit((unsigned char)suffix[1]) &&
	    !suffix[1 + strspn(suffix + 1, "0123456789abcdef")])
		return xstrndup(pmu->name, (size_t)(suffix - pmu->name));
	return xstrdup(pmu->name);
}

static bool matches_name(const char *full_name, const char *name)
{
	return strcasecmp(full_name, name) == 0 ||
	       (has_prefix(full_name, "uncore_") &&
		strcasecmp(full_name + strlen("uncore_"), name) == 0);
}

bool pmu_answers_to(const struct pmu *pmu, const char *name)
{
	AUTO_FREE char *unit_name = pmu_unit_name(pmu);

	return matches_name(pmu->name, name) || matches_name(unit_name, name) ||
	       (pmu->kind == PMU_CORE && matches_name("cpu", name));
}

int pmu_read_format(const struct pmu *pmu, const struct sysroot *root, const char *term,
		    char **bits)
{
	return sysroot_read(root, bits, PMU_DIRECTORY "/%s/format/%s", pmu->name, term);
}

void pmu_list_terms(const struct pmu *pmu, const struct sysroot *root, struct name_list *terms)
{
	sysroot_list(root, terms, PMU_DIRECTORY "/%s/format", pmu->name);
}

static bool is_alias_attribute(const char *file_name)
{
	static const char *const suffixes[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };
	const char *suffix = strrchr(file_name, '.');

	for (size_t i = 0; suffix && i < ARRAY_SIZE(suffixes); i++)
		if (strcmp(suffix, suffixes[i]) == 0)
			return true;
	return false;
}

void pmu_list_aliases(const struct pmu *pmu, const struct sysroot *root, struct name_list *aliases)
{
	AUTO(name_list_clear) struct name_list files = {};

	sysroot_list(root, &files, PMU_DIRECTORY "/%s/events", pmu->name);
	for (size_t i = 0; i < files.count; i++)
		if (!is_alias_attribute(files.names[i]))
			*APPEND(aliases->names, aliases->count) = TAKE(files.names[i]);
}
