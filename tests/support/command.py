"""Run the dht4rec command in the test's own process."""

import pytest

from dht4rec.cli.main import main


@pytest.fixture
def dht4rec(capsys):
    """`dht4rec(*arguments)` returns the exit code, the standard output and the standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
