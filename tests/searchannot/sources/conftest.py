import pytest

from tests.searchannot.sources.making import write_folder, write_shard


@pytest.fixture(params=["folder", "shard"])
def packed(request, tmp_path):
    """Write files as a folder and, in a second run of the test, as a tar."""
    if request.param == "folder":
        return lambda files: write_folder(tmp_path / "set", files)
    return lambda files: write_shard(tmp_path / "set.tar", files)
