import pytest
from logins import ACCOUNT, SESSION, Sshd


@pytest.fixture(scope="session")
def server():
    sshd = Sshd()
    yield sshd
    sshd.close()


@pytest.fixture
def sshd(server):
    """With the two rules of the manual."""
    server.stack(after=[ACCOUNT, SESSION])
    yield server
    print(server.log())
