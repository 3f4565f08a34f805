from docsieve.store.location import Location
from docsieve.store.tree import descendants, entry_at


def test_a_folder_that_vanishes_during_a_listing_is_empty(tmp_path):
    """As Spark's `_temporary` does."""
    (tmp_path / "_temporary").mkdir()
    (tmp_path / "a.csv").touch()
    top = Location.of(tmp_path)
    entries = descendants(top, entry_at(top))
    assert next(entries).name == "_temporary"
    (tmp_path / "_temporary").rmdir()
    assert [entry.name for entry in entries] == ["a.csv"]
