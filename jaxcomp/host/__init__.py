"""The machine under the library: its cores, memory, threads and processes."""
