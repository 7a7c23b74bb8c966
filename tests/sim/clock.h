/* Simulated time. It stands still until it is moved, so every run gives the same counts. */
#pragma once

#include "collectors/counters/backend.h"

/* The clock's part of a back end. */
extern const struct backend sim_clock;

/* Wakes each sleeper at its deadline, and waits until all `threads` sleep again before moving on.
 */
void sim_clock_run(uint64_t until, size_t threads);
/* Time passes while no thread runs, as under SIGSTOP. */
void sim_clock_skip(uint64_t duration);
/* Keeps this CPU's sampler from running, as a real-time task would. -1 ends that. */
void sim_clock_starve(int cpu);
/* Makes that CPU's sampler wake so much after each deadline. */
void sim_clock_delay(int cpu, uint64_t delay);
void sim_clock_suspend(uint64_t duration);
void sim_clock_step_wall(int64_t step);
