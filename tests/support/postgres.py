"""Real Postgres servers, and fresh databases in them."""

import shutil
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def open_directory():
    """A temporary directory that Postgres's user can enter, which `tmp_path` is not."""
    directory = Path(tempfile.mkdtemp(prefix="vaultline-test-"))
    directory.chmod(0o711)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def temporary_postgres():
    from orchestrator.devnet.postgres import Postgres

    with open_directory() as directory, Postgres(directory, durable=False) as server:
        yield server


@pytest.fixture
def open_path():
    """Like `tmp_path`, for what will hold an embedded Postgres."""
    with open_directory() as directory:
        yield directory


@pytest.fixture(scope="session")
def postgres():
    """The shared server: `.url(name)`, `.create_database(name, template)`, `.bin`."""
    with temporary_postgres() as server:
        yield server


@pytest.fixture
def own_postgres():
    """A server that the test may `.stop()`, `.start()` and `.restart()`. `.url()` stays."""
    with temporary_postgres() as server:
        yield server


@pytest.fixture
def make_database(postgres):
    """`make_database(template=None)` gives the URL of a database that lasts for the test.

    The template is a database's name or URL. Nothing may be connected to it.
    """
    names = []

    def make(template=None):
        names.append(f"test_{uuid.uuid4().hex}")
        return postgres.create_database(names[-1], (template or "template1").rsplit("/", 1)[-1])

    yield make
    for name in names:
        postgres.drop_database(name)


@pytest.fixture
def database_url(make_database):
    """The libpq URL of an empty database."""
    return make_database()
