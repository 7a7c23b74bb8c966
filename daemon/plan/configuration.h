/* The settings, and the preset for this CPU model. Immutable once loaded. */
#pragma once

#include "collectors/system/cpuinfo.h"
#include "config/preset.h"
#include "config/settings.h"

struct configuration {
	atomic_uint references;
	struct settings settings;
	struct cpu_model model;
	struct preset preset;
};

/* Returns -EDOM for an error in the command line. */
[[nodiscard]] int configuration_load(struct configuration **loaded,
				     const struct settings_source *source,
				     const struct sysroot *root, struct error *error);
/* Fails if the settings differ in a key that needs a restart. */
[[nodiscard]] int configuration_check_reload(const struct configuration *old,
					     const struct configuration *new, struct error *error);
void configuration_unref(struct configuration *configuration);
