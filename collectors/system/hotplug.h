/* The kernel's uevents for CPUs and nodes going offline and online. */
#pragma once

#include "common/idset.h"

/* Returns a descriptor to poll, or a negative errno. */
[[nodiscard]] int hotplug_open(void);
/* Drains `fd`, and adds to `offline_cpus`. Returns whether any CPU or node changed state. */
bool hotplug_read(int fd, struct idset *offline_cpus);
