"""Which files are the user's own."""

from visualizable._source.include import Include


def test_what_pip_put_in_a_folder_is_installed_but_not_its_neighbours(tmp_path, monkeypatch):
    (tmp_path / "Net-2.0.dist-info").mkdir()
    (tmp_path / "Net-2.0.dist-info" / "RECORD").write_text("net/layers.py,sha256=x,1\n\n")
    (tmp_path / "Damaged-1.dist-info").mkdir()
    (tmp_path / "Damaged-1.dist-info" / "RECORD").write_bytes(b"\xff\x00")
    monkeypatch.syspath_prepend(str(tmp_path))
    installed, own = str(tmp_path / "net" / "layers.py"), str(tmp_path / "train.py")
    assert installed not in Include(own_code=True)
    assert own in Include(own_code=True)
    assert installed in Include([tmp_path], own_code=True)
