"""The name of an element, such as y[3], in its parts."""


def stem(name: str) -> str:
    """y for y[3]."""
    return name.partition("[")[0]


def place_of(name: str) -> list[int]:
    """[1, 2] for X[1, 2]."""
    return [int(k) for k in name.partition("[")[2][:-1].split(",")]
