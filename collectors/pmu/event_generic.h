/* Events that need no description in sysfs: the kernel's generic names, and raw codes. */
#pragma once

#include "collectors/pmu/event.h"

/* Sets the type and config for rNNN, or for a name or one of perf's aliases in any case. */
[[nodiscard]] bool generic_event_find(struct event_code *code, const char *name);
/* The code of an event other than a software one, on one core PMU. */
struct event_code generic_event_make_code(struct event_code code, const struct pmu *pmu);
void generic_event_visit_names(bool with_hardware, event_visitor *visit, void *context);
