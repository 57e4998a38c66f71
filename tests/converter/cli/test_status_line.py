import os
import subprocess
import sys

from tests.support.platforms import skip_on_windows

JOB = """
import sys
from meshpack.cli import console, status_line
from meshpack.core.progress import report_progress, report_stage

def run(report):
    with report_stage("Reading \\x1b" + "a" * 200):
        report_progress(0.5)
        sys.stdin.readline()
        console.print_status("finished")

status_line.DELAY_SECONDS = float(sys.argv[1])
console.run_job(run)
"""


def run_on_terminal(delay_seconds, awaited_text):
    """Return all that the job writes to a terminal. It ends once it has written `awaited_text`."""
    primary, secondary = os.openpty()
    command = [sys.executable, "-c", JOB, str(delay_seconds)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=secondary) as process:
        output = b""
        while awaited_text not in output:
            output += os.read(primary, 4096)
        process.stdin.close()
        while b"finished\r\n" not in output:
            output += os.read(primary, 4096)
    os.close(primary)
    os.close(secondary)
    return output.decode()


@skip_on_windows("there are no pseudo-terminals")
def test_status_fits_one_line_and_is_erased_before_other_output():
    *_, status, erasure, message = run_on_terminal(0, b"50%").partition("\r\n")[0].split("\r")
    assert "50%] Reading \\x1baaa" in status
    assert len(status) == 79 and erasure == " " * 79 and message == "finished"


@skip_on_windows("there are no pseudo-terminals")
def test_short_job_shows_no_status():
    assert run_on_terminal(600, b"") == "finished\r\n"
