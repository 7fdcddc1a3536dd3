"""Programs that are copied into an AppWorld task. None of them runs on this machine."""
