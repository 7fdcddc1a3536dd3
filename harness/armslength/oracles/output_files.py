"""The files in which grading leaves its output."""

ORACLE_OUTPUT = "oracle.txt"
PUBLIC_OUTPUT = "public-tests.txt"
SOLUTION_OUTPUT = "solution.txt"
