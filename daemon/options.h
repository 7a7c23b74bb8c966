/* miniprofd's command line. */
#pragma once

#include "config/settings.h"

struct options {
	struct settings_source source;
	/* nullptr for the live machine. */
	const char *sysroot;
	bool plan_only;
};

/* Exits for --help, --version and bad usage. The options point into argv. */
void options_parse(struct options *options, int argc, char **argv);
void options_clear(struct options *options);
