[metric dram_read_bytes_per_second]
meaning = No memory controller event is known for this CPU.

[metric dram_write_bytes_per_second]
meaning = No memory controller event is known for this CPU.
