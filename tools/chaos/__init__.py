"""Does a run full of faults end, after resuming, with the verdicts of a clean run?"""
