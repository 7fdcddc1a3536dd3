"""Programs that call a benchmark's own package, in that package's environment.

Each is started in an empty folder with an action as its argument. It reads request.json and writes
answer.json. `load` answers with rows; `judge` finds the oracle's files and the submission beside
the request, and answers with a Score. To fail, it exits with the reason.
"""
