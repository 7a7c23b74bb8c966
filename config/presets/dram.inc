# For a preset that defines dram_reads and dram_writes, in cache lines.

[metric dram_read_bytes_per_second]
formula = 64 * dram_reads / seconds
meaning = Bytes per second that the memory controllers read from DRAM, for any CPU or device.

[metric dram_write_bytes_per_second]
formula = 64 * dram_writes / seconds
meaning = Bytes per second that the memory controllers wrote to DRAM, for any CPU or device.
