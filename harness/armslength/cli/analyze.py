def analyze() -> None:
    raise NotImplementedError
