import json
import re

import numpy as np
import pytest

import detmap
from detmap import InputError
from detmap.metrics.groups import image_groups
from support import scenes
from support.commands import run

TRUTH, FOUND = scenes.natural(3, images=12)
NAMES = {image: f"clip{(image - 1) // 4}_{image:04}.jpg" for image in range(1, 13)}
CLIPS = {image: name[:5] for image, name in NAMES.items()}


def named(names):
    return TRUTH | {"images": [image | {"file_name": names[image["id"]]} for image in TRUTH["images"]]}


def numbers(given, names=NAMES, **options):
    return image_groups(detmap.load_ground_truth(named(names)), given, **options).tolist()


def rows(layout, end="\n"):
    return "".join(layout.format(id=id_, name=NAMES[id_], stem=NAMES[id_][:-4], clip=CLIPS[id_]) + end for id_ in NAMES)


@pytest.mark.parametrize(
    "content",
    [
        rows("{name},{clip}").encode(),
        ("image;group\r\n" + rows('"{stem}"; {clip}', "\r\n") + ";\r\n").encode("utf-8-sig"),
        rows("{id}\t{clip}, take 1").encode("utf-16"),
        (rows("C:\\data\\{name}  {clip}") + "\nother.jpg clip9").encode(),
        ("Video,frame\n" + rows("{clip},{name}")).encode(),
        (",file_name,weather,clip_id\n" + rows("7,{name},rain,{clip}")).encode(),
        json.dumps(CLIPS).encode(),
    ],
)
def test_files_as_people_save_them(content, tmp_path):
    (tmp_path / "clips.csv").write_bytes(content)
    assert numbers("clips.csv", folder=tmp_path) == numbers(tmp_path / "clips.csv") == [0] * 4 + [1] * 4 + [2] * 4


def test_mappings_and_patterns():
    for given in (
        CLIPS,
        {NAMES[id_]: clip for id_, clip in CLIPS.items()},
        r"clip\d",
        r"(\d)_\d+",
        re.compile("^[^_]+"),
    ):
        assert numbers(given) == [0] * 4 + [1] * 4 + [2] * 4
    assert numbers({1: "a", 5: "b"}, images=np.array([0, 4])) == [0, -1, -1, -1, 1] + [-1] * 7


def test_padded_stems_are_not_read_as_ids():
    halves = {stem: "a" if stem < 4 else "b" for stem in range(1, 13)}
    padded, plain = ({id_: f"{13 - id_:0{width}}.jpg" for id_ in NAMES} for width in (4, 1))
    assert numbers({f"{stem:04}": half for stem, half in halves.items()}, padded) == [0] * 9 + [1] * 3
    assert numbers(halves, padded) == [0] * 3 + [1] * 9
    with pytest.raises(InputError, match="by id or by file stem"):
        numbers({str(stem): half for stem, half in halves.items()}, plain)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("clip", "one group 'clip'"),
        ("clip[01]", "no group to 4 images: 'clip2_0009.jpg'"),
        ({1: "a", 2: "b"}, "no group to 10 images"),
        (CLIPS | {"1": "other"}, "several groups"),
        (CLIPS | {1: None}, "group of 1"),
        ("*clip", "neither a file nor a pattern"),
        ("gone.csv", "No such file"),
        (3, "must be a file"),
    ],
)
def test_refusals_name_the_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        numbers(given)


def test_copies_of_an_image_that_are_drawn_together_add_no_certainty():
    def thrice(records, key):
        return [record | {key: record[key] * 3 + copy} for record in records for copy in range(3)]

    objects = [row | {"id": at + 1} for at, row in enumerate(thrice(TRUTH["annotations"], "image_id"))]
    truth = TRUTH | {"images": thrice(TRUTH["images"], "id"), "annotations": objects}
    copied = detmap.evaluate(truth, thrice(FOUND, "image_id"), protocol="voc12")
    plain = detmap.evaluate(TRUTH, FOUND, protocol="voc12").interval()
    assert copied.interval(groups={image: image // 3 for image in range(3, 39)}) == pytest.approx(plain)
    assert plain.low < copied.interval().low


def test_every_call_draws_the_same_groups(tmp_path):
    truth = named(NAMES)
    plain, grouped = detmap.evaluate(truth, FOUND), detmap.evaluate(truth, FOUND, groups=r"clip\d")
    interval, weaker = grouped.interval(), detmap.evaluate(truth, FOUND[::2])
    assert interval == plain.interval(groups=CLIPS) == detmap.rank(truth, [FOUND], groups=CLIPS).entries[0][2:5]
    assert interval != plain.interval()
    assert grouped.subset(range(5, 13)).interval() == (
        detmap.evaluate(truth, FOUND, images=range(5, 13), groups=CLIPS).interval()
    )
    assert (
        detmap.compare(weaker, grouped) == detmap.compare(weaker, plain, groups=CLIPS) != detmap.compare(weaker, plain)
    )
    with pytest.raises(InputError, match="differently"):
        detmap.compare(grouped, detmap.evaluate(truth, FOUND, groups=r"(\d)\.jpg"))
    files = tmp_path / "truth.json", tmp_path / "found.json"
    for path, content in zip(files, (truth, FOUND), strict=True):
        path.write_text(json.dumps(content))
    for command in (("eval", "--ci"), ("rank",)):
        printed = run(*command, *files, "--groups", r"clip\d").stdout
        assert "draws of 3 groups" in printed and "approximate" in printed
