import pytest
from lab import Lab


@pytest.fixture(scope="module")
def start_lab():
    """Starts labs, with the arguments of `Lab`, that last until the file's tests are done."""
    labs = []

    def start(*args, **options):
        labs.append(Lab(*args, **options))
        return labs[-1]

    yield start
    for lab in labs:
        lab.stop()
