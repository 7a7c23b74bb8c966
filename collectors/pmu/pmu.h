/* The performance-monitoring units that the kernel describes in sysfs. */
#pragma once

#include "collectors/system/topology.h"

#define PMU_DIRECTORY "sys/bus/event_source/devices"

enum pmu_kind {
	/* Uses no hardware counter: software, tracepoint, msr. */
	PMU_FREE,
	/* Per-CPU counters: cpu, cpu_core, cpu_atom, armv8_pmuv3_0. */
	PMU_CORE,
	/* Counters shared by a domain of CPUs: an uncore box. */
	PMU_SHARED,
};

struct pmu {
	char *name;
	uint32_t type;
	enum pmu_kind kind;
	/* The online CPUs to open events on. For PMU_SHARED, one CPU per domain. */
	struct idset cpus;
};

struct pmu_list {
	struct pmu *pmus;
	size_t count;
};

/* Initializes `list` from PMU_DIRECTORY below `root`. It is empty if that directory is missing. */
void pmu_list_read(struct pmu_list *list, const struct sysroot *root,
		   const struct topology *topology);
void pmu_list_clear(struct pmu_list *list);
const struct pmu *pmu_find(const struct pmu_list *list, const char *name);
bool pmu_list_has_core(const struct pmu_list *list);
bool pmu_name_starts_with(const struct pmu *pmu, const char *prefix);
/* Whether `pmu` is the PMU of one core type of a hybrid x86 CPU. */
bool pmu_is_hybrid(const struct pmu *pmu);

/* The name without its instance suffix: uncore_imc for uncore_imc_3. The caller frees it. */
char *pmu_unit_name(const struct pmu *pmu);
/*
 * Whether `name` matches `pmu`, ignoring case: its name or its pmu_unit_name(), with or without the
 * prefix "uncore_", or "cpu" for any core PMU.
 */
bool pmu_answers_to(const struct pmu *pmu, const char *name);

/*
 * Reads the format file of `term`, such as "config:8-15", into `*bits`, which the caller frees.
 * Returns 0 or a negative errno.
 */
int pmu_read_format(const struct pmu *pmu, const struct sysroot *root, const char *term,
		    char **bits);
/* Stores the names of the PMU's format terms in `terms`, which must be empty. */
void pmu_list_terms(const struct pmu *pmu, const struct sysroot *root, struct name_list *terms);
/* Appends the names of the PMU's event aliases to `aliases`. */
void pmu_list_aliases(const struct pmu *pmu, const struct sysroot *root, struct name_list *aliases);
