#pragma once

#include "collectors/counters/backend.h"

/* The whole program, on the given counters and clock. Returns the exit status. */
int daemon_main(int argc, char **argv, const struct backend *backend);
