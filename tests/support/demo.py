"""`dht4rec demo` as a process of its own."""

import signal
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def running_demo(folder, *arguments):
    """Yield the demo's output up to its invitation, and stop it as a user would."""
    command = [sys.executable, "-m", "dht4rec.cli", "demo", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as demo:
        try:
            output = ""
            while "Ctrl-C" not in output:
                line = demo.stdout.readline()
                assert line, output
                output += line
            yield output
            demo.send_signal(signal.SIGINT)
            assert "Traceback" not in demo.communicate(timeout=60)[0]
            assert demo.returncode == 0
        finally:
            demo.kill()
