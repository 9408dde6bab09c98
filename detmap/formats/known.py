"""The formats that are read, for the refusal of any other."""

TRUTH_FORMATS = (
    "detmap does not read other ground truth than COCO, LVIS, YOLO (data.yaml, NDJSON, Darknet's .data), Pascal VOC, "
    "CVAT, LabelMe, Label Studio's full JSON, DOTA, KITTI, VisDrone, Open Images, named text and tables: see "
    "docs/formats.md."
)
PREDICTION_FORMATS = (
    "detmap does not read other predictions than COCO results, YOLO text, Darknet's result.json, VOC, DOTA, KITTI, "
    "VisDrone, Open Images, named text and tables: see docs/formats.md."
)
