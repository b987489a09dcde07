import pytest

from beltwatch.common.writing import replacing_folder, whole_file, write_whole


def contents(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return {str(file.relative_to(folder)): file.read_text() for file in files}


@pytest.mark.parametrize("sync", [True, False])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, sync):
    write_whole(tmp_path / "a", b"old", sync=sync)
    with pytest.raises(KeyError), whole_file(tmp_path / "a", sync=sync) as file:
        file.write(b"new")
        raise KeyError
    assert contents(tmp_path) == {"a": "old"}


@pytest.mark.parametrize("keep_others", [False, True])
def test_a_folder_is_replaced_only_once_the_new_one_is_whole(tmp_path, keep_others):
    for name in ("model", "frames/1", "notes"):
        write_whole(tmp_path / "out" / name, b"old")
    before = contents(tmp_path)
    with replacing_folder(tmp_path / "out", keep_others=keep_others) as new:
        write_whole(new / "model", b"new")
        write_whole(new / "frames/2", b"new")
        assert before.items() <= contents(tmp_path).items()
    others = {"out/notes": "old"} if keep_others else {}
    assert contents(tmp_path) == {"out/model": "new", "out/frames/2": "new"} | others
