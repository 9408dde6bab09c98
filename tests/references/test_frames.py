"""Tables as polars and Hugging Face build them."""

import datasets
import polars
import pytest

import detmap
from support.scenes import natural
from support.table_writers import frame_of, hub_table

TRUTH, FOUND = natural(5)
NAMED = frame_of(TRUTH, FOUND)
CLEAN = pytest.approx(detmap.evaluate(TRUTH, FOUND).stats, abs=1e-12)


def test_polars():
    named = polars.from_pandas(NAMED)
    for found in polars.DataFrame(FOUND, strict=False), named, named.cast({"class": polars.Categorical}):
        assert detmap.evaluate(TRUTH, found).stats == CLEAN


def test_a_dataset_gives_its_class_names_and_its_images_stay_undecoded(tmp_path):
    plain = datasets.Dataset(hub_table(TRUTH).replace_schema_metadata())
    features = plain.features.copy()
    features["image"] = datasets.Image()
    features["objects"]["category"] = datasets.List(
        datasets.ClassLabel(names=[entry["name"] for entry in TRUTH["categories"]])
    )
    truth = plain.cast(features).shuffle(seed=1)
    truth.to_parquet(tmp_path / "val.parquet")
    for source in truth, tmp_path / "val.parquet":
        assert detmap.evaluate(source, NAMED).stats == CLEAN
    assert len(detmap.load_ground_truth(truth.select([0, 1])).images) == 2
    with pytest.raises(detmap.InputError, match="splits"):
        detmap.load_ground_truth(datasets.DatasetDict({"val": truth}))


def test_run_lengths_in_polars():
    box = {"image_id": 1, "category_id": 1, "segmentation": {"size": [4, 4], "counts": "088"}}
    truth = polars.DataFrame([box | {"width": 4, "height": 4}, {"image_id": 2, "width": 4, "height": 4}])
    assert detmap.evaluate(truth, polars.DataFrame([box | {"score": 0.5}]), geometry="mask").map == pytest.approx(1)
