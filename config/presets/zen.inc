# The core events of Zen 2 to Zen 5.

[include ipc.inc]

# ls_dmnd_fills_from_sys.dram_io_near and .dram_io_far, as Zen 4 names them
[event local_dram_loads]
spec = cpu/event=0x43,umask=0x08/
[event remote_dram_loads]
spec = cpu/event=0x43,umask=0x40/

[metric remote_share]
formula = remote_dram_loads / (local_dram_loads + remote_dram_loads)
meaning = Of the demand fills of the data caches of these CPUs from DRAM or I/O, the share
	(0 to 1) that came from another node. Prefetches are left out.
