# The core events of Xeons from Skylake-SP on. Unlike offcore events, these have one code on
# every model and need no extra register.

[include ipc.inc]

# MEM_LOAD_L3_MISS_RETIRED.LOCAL_DRAM and .REMOTE_DRAM
[event local_dram_loads]
spec = cpu/event=0xd3,umask=0x01/
[event remote_dram_loads]
spec = cpu/event=0xd3,umask=0x02/

[metric remote_share]
formula = remote_dram_loads / (local_dram_loads + remote_dram_loads)
meaning = Of the load instructions of these CPUs that DRAM served, the share (0 to 1) that
	remote DRAM served. Prefetches and stores are left out. With sub-NUMA clustering,
	another node of the same socket may count on either side.
