"""Files are shared by hard links, and a user's own file is never changed through one."""

import stat

import pytest

from earthrecord.support.links import link_or_copy


@pytest.fixture
def private_file(tmp_path):
    path = tmp_path / "source"
    path.write_text("pixels")
    path.chmod(0o600)
    return path


def test_a_file_is_linked(private_file, tmp_path):
    link_or_copy(private_file, tmp_path / "target")
    assert private_file.samefile(tmp_path / "target")


def test_a_private_file_that_all_must_read_is_copied_and_stays_private(private_file, tmp_path):
    link_or_copy(private_file, tmp_path / "target", readable_by_all=True)
    assert (tmp_path / "target").read_text() == "pixels"
    assert stat.S_IMODE((tmp_path / "target").stat().st_mode) == 0o644
    assert stat.S_IMODE(private_file.stat().st_mode) == 0o600


def test_a_link_never_replaces_a_file(private_file, tmp_path):
    (tmp_path / "target").write_text("mine")
    with pytest.raises(FileExistsError):
        link_or_copy(private_file, tmp_path / "target")
    assert (tmp_path / "target").read_text() == "mine"
