import shutil

import pytest

from installer_support import SITE, FakePi


@pytest.fixture
def pi(tmp_path):
    return FakePi(tmp_path)


@pytest.fixture(scope="session")
def first_install(tmp_path_factory):
    """A Pi on which the installer has just run. Tests only read it."""
    pi = FakePi(tmp_path_factory.mktemp("pi"))
    assert pi.install(*SITE) == 0, pi.message
    return pi


@pytest.fixture
def running(pi, first_install):
    """A Pi that has been running version 1.0."""
    shutil.rmtree(pi.root)
    shutil.copytree(first_install.root, pi.root, symlinks=True)
    pi.reboot()
    return pi
