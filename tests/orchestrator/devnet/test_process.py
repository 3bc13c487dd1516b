import psutil
import pytest

from bridge import VaultlineError
from orchestrator.devnet.process import Child


def test_a_program_that_dies_while_starting_is_reported_with_its_last_words(tmp_path):
    child = Child("The tool", ["sh", "-c", "echo no room; exit 3"], tmp_path / "log")
    with pytest.raises(VaultlineError, match=r"(?s)The tool stopped while starting.*no room"):
        child.wait_until(lambda: False)
    assert child.wait() == 3


def test_a_program_that_ignores_the_stop_is_killed(tmp_path):
    log = tmp_path / "log"
    child = Child("The tool", ["sh", "-c", "trap '' TERM; echo up; exec sleep 600"], log, grace=0.1)
    child.wait_until(log.read_text)
    child.stop()
    assert not psutil.pid_exists(child.pid)
