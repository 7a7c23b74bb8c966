/* A simulated machine and what happens on it, from a JSON file. README.md has the format. */
#pragma once

#include "tests/sim/sim.h"

/* Starts the simulator on the real clock. A faulty file ends the process. */
const struct backend *scenario_open(const char *path);
/* Takes up rates, pinned events and offline CPUs anew if the file was replaced. Thread-safe. */
void scenario_refresh(void);
void scenario_close(void);
