"""Print predictions of any format as COCO results. Usage: python coco_results.py GT.json PREDICTIONS"""

import sys

import detmap

table = detmap.evaluate(*sys.argv[1:]).to_pandas("detections").rename(columns={"class_id": "category_id"})
table["bbox"] = table[["x", "y", "width", "height"]].to_numpy().tolist()
print(table[["image_id", "category_id", "bbox", "score"]].to_json(orient="records"))
