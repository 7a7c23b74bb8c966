/*
 * Events that a PMU describes in sysfs. Both encoders return -EOPNOTSUPP, with the reason, for a
 * valid event that cannot be counted.
 */
#pragma once

#include "collectors/pmu/event_terms.h"

#define NO_CORE_PMU                                                                                \
	"this machine has no hardware PMU (a virtual machine has one only if its host passes it "  \
	"on)"

/* Encodes "PMU/TERMS/" on each PMU that matches `pmu_name` and has the terms. */
int sysfs_event_encode(const struct event_encoder *encoder, const char *pmu_name,
		       const char *terms);
/* An alias without its PMU. Returns -ENOENT, and no message, if no PMU has it. */
int sysfs_alias_encode(const struct event_encoder *encoder, const char *alias);

enum alias_form { ALIAS_BARE, ALIAS_WITH_PMU };

/* Visits the aliases of a unit once, however many boxes it has. */
void sysfs_visit_aliases(const struct pmu_list *pmus, const struct sysroot *root,
			 enum alias_form form, event_visitor *visit, void *context);
