"""Tests against the real packages. They need the `references` extra, and Chromium on the path."""

import os
import tempfile

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": tempfile.mkdtemp(), "GLOO_SOCKET_IFNAME": "lo"}
