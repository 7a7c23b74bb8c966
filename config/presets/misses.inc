[metric cache_mpki]
formula = 1000 * cache-misses / instructions
meaning = Cache misses per 1,000 instructions, in the last level on Intel, in L2 on AMD
	and in the L1 data cache on Arm.

[metric branch_mpki]
formula = 1000 * branch-misses / instructions
meaning = Mispredicted branches per 1,000 instructions.
