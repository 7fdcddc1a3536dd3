"""ProgramBench: programs, to be written anew from their behaviour."""
