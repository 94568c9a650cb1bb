from pathlib import Path

import pytest

from autovae import UserError
from autovae.data.directory_splits import partition_files


def partition_directories(directories):
    paths = sorted(Path("root", directory, "0.png") for directory in directories)
    splits = partition_files(Path("root"), paths)
    return [{path.parent.relative_to("root").as_posix() for path in split} for split in splits]


@pytest.mark.parametrize(
    ("train", "test", "excluded"),
    [
        ("train", "test", "train_masks test_masks extra"),
        ("Train val", "TEST", "train_old"),
        ("train_images", "test_images", "train_masks test_labels"),
        ("trainA trainB", "testA testB", ""),
        ("a/train/good b/train", "a/test/good a/test/bent b/test", "a/ground_truth b/notes"),
        ("a/train b/train", "a/test", "c"),
        ("v1/data/train", "v1/data/val", ""),
        ("train/images", "test/images", "train/masks test/masks"),
        ("images/train", "images/test", "masks"),
        ("train/train train/truck", "test/train test/test_tube", ""),
        ("train/mask train/no_mask", "test/mask test/no_mask", ""),
        ("train truck", "", ""),
        ("train", "", "train_masks"),
    ],
)
def test_predefined_splits_are_kept_and_other_directories_are_named(train, test, excluded, capsys):
    actual = partition_directories(f"{train} {test} {excluded}".split())
    assert actual == [set(train.split()), set(test.split())]
    message = capsys.readouterr().err
    assert bool(message) == bool(excluded)
    assert all(name in message for name in excluded.split())


def test_classes_named_like_splits_do_not_exclude_all_others():
    with pytest.raises(UserError, match="most images are in others: cat, dog, eel"):
        partition_directories(["bullet_train", "test_tube", "cat", "dog", "eel"])
