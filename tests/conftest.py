import pytest

from bayes_sym.families import FAMILIES


@pytest.fixture
def registry():
    """Forgets the families that a test registers."""
    before = dict(FAMILIES)
    yield
    FAMILIES.clear()
    FAMILIES.update(before)
