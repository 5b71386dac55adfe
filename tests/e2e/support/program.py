"""Runs `halfturn` as a user would."""

import re
import signal
import subprocess
import threading
import time

from support import PATIENCE, PROGRAM


def run(*words, status=0, launcher=(), **options):
    """Runs a command to its end, and requires its exit status."""
    command = [*launcher, str(PROGRAM), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == status, f"{command} gave {done.returncode}:\n{done.stderr}"
    return done


def refusal(*words, status=2, **options):
    """The one line with which a command fails."""
    lines = run(*words, status=status, **options).stderr.splitlines()
    assert [line for line in lines if line.startswith("halfturn: ")] == lines[-1:] != []
    return lines[-1]


def eventually(probe, what="the condition"):
    """The first true result of `probe`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


class Process:
    """A command in the background, whose standard output and error are gathered in `output`."""

    def __init__(self, *words, program=PROGRAM, launcher=(), **options):
        self.popen = subprocess.Popen(
            [*launcher, str(program), *map(str, words)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )
        self.output = ""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.popen.stdout as lines:
            for line in lines:
                self.output += line

    def expect(self, pattern):
        """Waits for output that matches, and returns the match."""

        def search():
            alive = self._reader.is_alive()
            match = re.search(pattern, self.output)
            assert match or alive, f"ended without printing {pattern!r}:\n{self.output}"
            return match

        return eventually(search, repr(pattern))

    def wait(self):
        """The exit status."""
        try:
            self.popen.wait(PATIENCE)
        finally:
            self.popen.kill()
            self._reader.join()
        return self.popen.returncode

    def stop(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        return self.wait()
